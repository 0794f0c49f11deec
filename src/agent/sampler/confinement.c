#include "agent/sampler/confinement.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/sampler/post.h"
#include "agent/sampler/process.h"
#include "agent/sampler/timer.h"

enum { ARGUMENT_COUNT = 6 };

/* Before Linux 5.9 the kernel tells only whether there is any. 0 if it cannot be asked. */
static long count_filters(const char *status_path)
{
    static char text[16 << 10];
    long fd = SYSTEM_CALL(openat, (long)AT_FDCWD, status_path, (long)(O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return 0;
    long size = SYSTEM_CALL(read, fd, text, sizeof text - 1);
    SYSTEM_CALL(close, fd);
    text[MAX(size, 0)] = '\0';
    const char *line = strstr(text, "\nSeccomp_filters:") ?: strstr(text, "\nSeccomp:");
    return line ? strtol(strchr(line, ':') + 1, NULL, 10) : 0;
}

/* The variable starts with the recorder's folder in /proc. */
bool confinement_is_inherited(void)
{
    const char *link = getenv(MAILBOX_VARIABLE), *end = link ? strstr(link, "/fd/") : NULL;
    long count = end ? count_filters("/proc/self/status") : 0;
    if (!count)
        return false;
    char path[sizeof "/proc/2147483647/status"];
    snprintf(path, sizeof path, "%.*s/status", (int)(end - link), link);
    return count > count_filters(path);
}

static long call(long number, const long *words)
{
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static void resume(void)
{
    KEEP_ERRNO;
    if (process_is_recorded() && this_thread.side_stack && process.pid == getpid())
        timer_start();
}

static long replace_handler(long number, const long *words)
{
    timer_stop();
    long result = call(number, words);
    timer_claim_signal();
    resume();
    return result;
}

/* The note is begun before and sent after, which takes no system call. */
static long install_filter(long number, const long *words)
{
    static const char note[] = "a process confined itself with seccomp; from then on, neither it "
                               "nor what it started was sampled";
    struct draft draft;
    size_t room;
    bool has_draft = post_begin(&draft, MAIL_NOTE);
    if (has_draft) {
        post_copy(post_room(&draft, &room), note, sizeof note);
        post_advance(&draft, sizeof note);
    }
    timer_stop();
    process.is_confined = true;
    long result = call(number, words);
    process.is_confined = result >= 0;
    if (has_draft)
        (result >= 0 ? post_send : post_discard)(&draft);
    resume();
    return result;
}

static bool is_filter(long number, const long *words)
{
    return number == SYS_prctl
               ? (int)words[0] == PR_SET_SECCOMP
               : number == SYS_seccomp && (unsigned)words[0] <= SECCOMP_SET_MODE_FILTER;
}

static bool is_our_signal(long number, const long *words)
{
    return number == SYS_rt_sigaction && (int)words[0] == TIMER_SIGNAL && words[1];
}

/* After a vfork, the agent's variables are still the parent's. */
static __attribute__((noinline)) long guard(long number, const long *words)
{
    if (!process_is_recorded() || process.pid != getpid())
        return call(number, words);
    return (is_filter(number, words) ? install_filter : replace_handler)(number, words);
}

EXPORTED long wrap_syscall(long number, long a, long b, long c, long d, long e,
                           long f) __asm__("syscall");
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (is_filter(number, (long[]){a}) || is_our_signal(number, (long[]){a, b}))
        return guard(number, (long[ARGUMENT_COUNT]){a, b, c, d, e, f});
    return REAL(syscall)(number, a, b, c, d, e, f);
}

EXPORTED int wrap_prctl(int option, long b, long c, long d, long e) __asm__("prctl");
int wrap_prctl(int option, long b, long c, long d, long e)
{
    if (option == PR_SET_SECCOMP)
        return guard(SYS_prctl, (long[ARGUMENT_COUNT]){option, b, c, d, e});
    return REAL(prctl)(option, b, c, d, e);
}
