#include "record/interrupts.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/memory.h"

/* kill(2) does not tell whether the whole process group got the signal, and a second one makes many
 * programs skip their cleanup. So a program gets a moment to show that it has had it. Signals
 * within that moment count as one: timeout(1) sends two. */
static const uint64_t grace_ns = 200 * MILLISECOND;
static const uint64_t quick_succession_ns = 3 * SECOND;

struct error *interrupts_init(struct interrupts *interrupts)
{
    static const int endings[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, endings[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    *interrupts = (struct interrupts){.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK),
                                      .pass_on_ns = UINT64_MAX};
    return interrupts->fd < 0 ? error_from_errno("signalfd failed") : NULL;
}

void interrupts_deinit(struct interrupts *interrupts)
{
    close_indirect(&interrupts->fd);
}

bool interrupts_take(struct interrupts *interrupts)
{
    bool any = false;
    for (struct signalfd_siginfo info; read(interrupts->fd, &info, sizeof info) > 0; any = true) {
        uint64_t now_ns = clock_now_ns(), since_ns = now_ns - interrupts->last_ns;
        if (interrupts->last_signal && since_ns < grace_ns)
            continue;
        interrupts->is_insistent |= interrupts->last_signal && since_ns < quick_succession_ns;
        interrupts->last_signal = info.ssi_signo;
        interrupts->last_ns = now_ns;
        if (info.ssi_code != SI_KERNEL)
            interrupts->pass_on_ns = now_ns + grace_ns;
    }
    return any;
}

void interrupts_pass_on(struct interrupts *interrupts, pid_t program)
{
    if (clock_now_ns() < interrupts->pass_on_ns)
        return;
    kill(program, interrupts->last_signal);
    interrupts->pass_on_ns = UINT64_MAX;
}
