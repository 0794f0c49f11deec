#include "analysis/words/outcome.h"

#include <signal.h>
#include <string.h>

#include "base/memory.h"

enum { SIGNAL_STATUS = 128 }; /* a shell adds the signal's number to this */

enum outcome outcome_of(int exit_status)
{
    if (exit_status <= 0)
        return exit_status ? OUTCOME_UNKNOWN : OUTCOME_SUCCESS;
    int signal = exit_status - SIGNAL_STATUS;
    if (signal <= 0 || signal >= NSIG)
        return OUTCOME_FAILURE;
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP ? OUTCOME_STOPPED
                                                                     : OUTCOME_CRASHED;
}

char *outcome_describe(int exit_status)
{
    enum outcome outcome = outcome_of(exit_status);
    if (outcome == OUTCOME_UNKNOWN)
        return xstrdup("was not seen to end");
    if (outcome < OUTCOME_STOPPED)
        return xformat("exited with status %d", exit_status);
    /* A script passes such a status on without dying itself, so only the status is a fact. */
    int signal = exit_status - SIGNAL_STATUS;
    if (!sigabbrev_np(signal))
        return xformat("ended with status %d: death by signal %d", exit_status, signal);
    return xformat("ended with status %d: death by SIG%s (%s)", exit_status, sigabbrev_np(signal),
                   sigdescr_np(signal));
}
