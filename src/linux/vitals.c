#include "linux/vitals.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/pidfd.h"
#include "base/text.h"
#include "linux/proc.h"

enum { LONGEST_COMMAND_LINE = 16 << 10, KILLED_BY_SIGNAL = 128 };

bool vitals_cpu_ns(pid_t pid, uint64_t *cpu_ns)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return false;
    *cpu_ns = time.tv_sec * SECOND + time.tv_nsec;
    return true;
}

uint64_t vitals_peak_bytes(pid_t pid)
{
    long kilobytes;
    return proc_status_number(pid, "VmHWM:", &kilobytes) ? (uint64_t)kilobytes << 10 : 0;
}

static void add_word(struct buffer *line, const char *word)
{
    if (line->size)
        buffer_bytes(line, " ", 1);
    buffer_bytes(line, word, strlen(word));
}

/* A title is one word with spaces in it, and leaves empty words after it. */
char *vitals_command_line(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/cmdline", pid);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char words[LONGEST_COMMAND_LINE + 1];
    size_t size = file ? fread(words, 1, LONGEST_COMMAND_LINE, file) : 0, end = size;
    while (end && !words[end - 1])
        end--;
    words[end] = '\0';
    if (strlen(words) == end)
        return end ? xstrdup(words) : NULL;
    struct buffer line = {0};
    for (const char *word = words; word < words + end; word += strlen(word) + 1) {
        AUTO_FREE char *quoted = text_shell_quoted(word);
        add_word(&line, quoted);
    }
    buffer_string(&line, size == LONGEST_COMMAND_LINE ? " ..." : "");
    return (char *)line.bytes;
}

/* Of version 1's many hierarchies, the one that counts is that of perf events. */
char *vitals_cgroup(pid_t pid)
{
    char text[4096] = "\n";
    proc_read_text(pid, 0, "cgroup", text + 1, sizeof text - 1);
    const char *line = strstr(text, ":perf_event:") ?: strstr(text, "\n0::");
    const char *name = line ? strchr(line, '/') : NULL;
    return name ? memory_check(strndup(name, strcspn(name, "\n"))) : NULL;
}

bool vitals_has_ended(int pidfd)
{
    return poll(&(struct pollfd){pidfd, POLLIN}, 1, 0) > 0;
}

/* PIDFD_GET_INFO, as far as it is used here. */
struct pidfd_answer {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t wait_status;
};

enum { ANSWER_HAS_EXIT = 1 << 3 };

#define ASK_PIDFD _IOWR(0xff, 11, struct pidfd_answer)

int vitals_exit_status(int pidfd)
{
    siginfo_t child = {0};
    if (waitid(PIDFD_ID_TYPE, pidfd, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid)
        return child.si_status + (child.si_code == CLD_EXITED ? 0 : KILLED_BY_SIGNAL);
    struct pidfd_answer answer = {ANSWER_HAS_EXIT};
    if (ioctl(pidfd, ASK_PIDFD, &answer) != 0 || !(answer.mask & ANSWER_HAS_EXIT))
        return -1;
    int status = answer.wait_status;
    return WIFSIGNALED(status) ? KILLED_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

uint64_t vitals_machine_busy_ns(void)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/stat", "re");
    uint64_t user, nice, kernel, interrupts, deferred;
    if (!file ||
        fscanf(file, "cpu %" SCNu64 " %" SCNu64 " %" SCNu64 " %*s %*s %" SCNu64 " %" SCNu64, &user,
               &nice, &kernel, &interrupts, &deferred) != 5)
        return 0;
    return (user + nice + kernel + interrupts + deferred) * (SECOND / sysconf(_SC_CLK_TCK));
}
