#include "agent/common/foreign_calls.h"

#include "agent/common/loaded_file.h"
#include "agent/common/real.h"

/* Only the very function that the wrapper calls is replaced. Another library that interposes on it
 * may look for the next one at any time, and must not be led back to the agent. The agent is linked
 * so that these names mean its own functions. */
void foreign_calls_intercept(void)
{
    loaded_file_redirect("prctl", REAL(prctl), prctl);
    loaded_file_redirect("syscall", REAL(syscall), syscall);
}
