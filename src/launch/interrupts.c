#include "launch/interrupts.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stall.h"
#include "linux/proc.h"

static const int signals[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN};

/* Signals this close together count as one: timeout(1) signals its child, and then the group. */
static const uint64_t same_moment_ns = 100 * MILLISECOND;
static const uint64_t quick_succession_ns = 3 * SECOND;

/* Nothing in a signal says whether the whole group got it. The witness keeps what it gets pending,
 * where /proc shows it. */
static pid_t start_witness(void)
{
    pid_t parent = getpid(), witness = fork();
    if (witness != 0)
        return witness;
    close_range(0, ~0U, 0);
    prctl(PR_SET_NAME, "signal witness"); /* so that killing backstay by name does not reach it */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        pause();
    _exit(EXIT_SUCCESS);
}

static void end_witness(pid_t witness)
{
    if (witness > 0 && kill(witness, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(witness, NULL, 0));
}

struct error *interrupts_init(struct interrupts *interrupts)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, signals[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    *interrupts = (struct interrupts){.witness = start_witness(), .pass_on_ns = UINT64_MAX};
    interrupts->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return interrupts->fd < 0 ? error_from_errno("signalfd failed") : NULL;
}

void interrupts_deinit(struct interrupts *interrupts)
{
    close_indirect(&interrupts->fd);
    end_witness(interrupts->witness);
}

/* Returns once backstay is continued. */
static void suspend(int signal_number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal_number);
    raise(signal_number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* At a terminal, Ctrl-C may well be part of the dialogue with the program. */
static void take_request_to_end(struct interrupts *interrupts, const struct signalfd_siginfo *info)
{
    uint64_t now_ns = clock_now_ns(), since_ns = now_ns - interrupts->last_ns;
    if (interrupts->last_signal && since_ns < same_moment_ns)
        return;
    interrupts->is_insistent |=
        interrupts->last_signal && since_ns < quick_succession_ns && info->ssi_code != SI_KERNEL;
    interrupts->last_signal = info->ssi_signo;
    interrupts->last_ns = now_ns;
}

bool interrupts_take(struct interrupts *interrupts)
{
    bool asks_for_end = false;
    for (struct signalfd_siginfo info; read(interrupts->fd, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGTSTP || info.ssi_signo == SIGTTIN) {
            suspend(info.ssi_signo);
            continue;
        }
        sigaddset(&interrupts->taken, info.ssi_signo);
        interrupts->pass_on_ns = MIN(interrupts->pass_on_ns, clock_now_ns() + same_moment_ns);
        if (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM) {
            take_request_to_end(interrupts, &info);
            stall_note_request_to_end();
            asks_for_end = true;
        }
    }
    return asks_for_end;
}

void interrupts_pass_on(struct interrupts *interrupts, pid_t program)
{
    if (clock_now_ns() < interrupts->pass_on_ns && !interrupts->is_insistent)
        return;
    bool shares_our_group = getpgid(program) == getpgrp();
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigismember(&interrupts->taken, signals[i]) &&
            !(shares_our_group && proc_has_pending_signal(interrupts->witness, signals[i])))
            kill(program, signals[i]);
    sigemptyset(&interrupts->taken);
    interrupts->pass_on_ns = UINT64_MAX;
    end_witness(interrupts->witness);
    interrupts->witness = start_witness();
}
