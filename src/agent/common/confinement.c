/* Interposes on the calls with which a program confines itself: with seccomp, after which any
 * system call of the agent's may be fatal to it, or with a limit on resources. The wrapper of
 * syscall() that this takes also leads to the rest of retreat.h. */
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>

#include "agent/common/gate.h"
#include "agent/common/locked_memory.h"
#include "agent/common/real.h"
#include "agent/common/retreat.h"

static long confine(enum retreat_cause cause, long number, const long *words)
{
    gate_take_turn();
    if (gate_is_closed || retreat_is_possible()) {
        retreat_before_confinement(cause);
        confinement = MAX(confinement, cause == RETREAT_NO_NEW_PRIVILEGES ? CONFINEMENT_POSSIBLE
                                                                          : CONFINEMENT_FILTER);
    }
    gate_end_turn();
    return real_syscall(number, words);
}

static void review_limits(uint64_t coming_space)
{
    gate_take_turn();
    retreat_review_limits(coming_space);
    gate_end_turn();
}

/* Other threads may need memory as soon as the limit holds, so the agent makes room before.
 * `words` are the arguments of setrlimit or, if it has a process ID, of prlimit. */
static void before_limit(bool has_pid, const long *words)
{
    pid_t pid = has_pid ? *words++ : 0;
    int resource = words[0];
    const struct rlimit *limit = (const struct rlimit *)words[1];
    if (!__libc_single_threaded && confinement != CONFINEMENT_FILTER &&
        (resource == RLIMIT_AS || resource == RLIMIT_DATA) && limit &&
        limit->rlim_cur <= limit->rlim_max && (!pid || pid == getpid()))
        review_limits(limit->rlim_cur);
}

static void after_limit(void)
{
    review_limits(UINT64_MAX);
}

/* Programs find out what the kernel supports by calls that must fail: strict mode with flags, or a
 * filter that is NULL. */
static long take_seccomp(const long *words)
{
    unsigned operation = words[0], flags = words[1];
    if (operation == SECCOMP_SET_MODE_STRICT && !flags)
        return confine(RETREAT_NO_CLOCK, SYS_seccomp, words);
    if (operation != SECCOMP_SET_MODE_FILTER || !words[2])
        return real_syscall(SYS_seccomp, words);
    return confine(RETREAT_FILTER, SYS_seccomp, words);
}

static long take_prctl(const long *words)
{
    int option = words[0], value = words[1];
    if (option == PR_SET_NO_NEW_PRIVS && value)
        return confine(RETREAT_NO_NEW_PRIVILEGES, SYS_prctl, words);
    if (option == PR_SET_SECCOMP && value == SECCOMP_MODE_FILTER && words[2])
        return confine(RETREAT_FILTER, SYS_prctl, words);
    if ((option == PR_SET_SECCOMP && value == SECCOMP_MODE_STRICT) ||
        (option == PR_SET_TSC && value == PR_TSC_SIGSEGV))
        return confine(RETREAT_NO_CLOCK, SYS_prctl, words);
    return retreat_pass_call(SYS_prctl, words);
}

static long set_limit(long number, const long *words)
{
    before_limit(number == SYS_prlimit64, words);
    long result = real_syscall(number, words);
    after_limit();
    return result;
}

static __attribute__((noinline)) long take_call(long number, long a, long b, long c, long d, long e)
{
    const long words[REAL_SYSCALL_WORDS] = {a, b, c, d, e};
    switch (number) {
    case SYS_seccomp:
        return take_seccomp(words);
    case SYS_prctl:
        return take_prctl(words);
    case SYS_setrlimit:
    case SYS_prlimit64:
        return set_limit(number, words);
    case SYS_mlockall:
        return locked_memory_lock_all(a);
    case SYS_execve:
        return execve((const char *)a, (char **)b, (char **)c);
    case SYS_execveat:
        return execveat(a, (const char *)b, (char **)c, (char **)d, e);
    default:
        return retreat_pass_call(number, words);
    }
}

/* Both end with a jump, so that they leave no frame in a call that is none of their concern. */
EXPORTED long wrap_syscall(long number, long a, long b, long c, long d, long e,
                           long f) __asm__("syscall");
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_futex && extension_futex)
        return extension_futex(a, b, c, d, e, f);
    bool is_blocking =
        number == SYS_rt_sigprocmask && b && ((int)a == SIG_BLOCK || (int)a == SIG_SETMASK);
    if (is_blocking || number == SYS_rt_sigaction || number == SYS_seccomp || number == SYS_prctl ||
        number == SYS_setrlimit || number == SYS_prlimit64 || number == SYS_mlockall ||
        number == SYS_execve || number == SYS_execveat)
        return take_call(number, a, b, c, d, e);
    return REAL(syscall)(number, a, b, c, d, e, f);
}

EXPORTED int wrap_prctl(int option, long b, long c, long d, long e) __asm__("prctl");
int wrap_prctl(int option, long b, long c, long d, long e)
{
    if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS || option == PR_SET_TSC ||
        option == PR_SET_NAME)
        return take_call(SYS_prctl, option, b, c, d, e);
    return REAL(prctl)(option, b, c, d, e);
}

#define DEFINE_LIMIT_SETTER(name, has_pid)                                                         \
    EXPORTED int wrap_##name(long first, long second, long third, long fourth) __asm__(#name);     \
    int wrap_##name(long first, long second, long third, long fourth)                              \
    {                                                                                              \
        before_limit(has_pid, (long[]){first, second, third});                                     \
        int result = REAL(name)(first, second, third, fourth);                                     \
        after_limit();                                                                             \
        return result;                                                                             \
    }

DEFINE_LIMIT_SETTER(prlimit, true)
DEFINE_LIMIT_SETTER(prlimit64, true)
DEFINE_LIMIT_SETTER(setrlimit, false)
DEFINE_LIMIT_SETTER(setrlimit64, false)
