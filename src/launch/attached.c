#include "launch/attached.h"

#include <errno.h>

#include "launch/supervisor.h"
#include "linux/proc.h"

struct error *attached_not_ours(pid_t pid)
{
    return error_advise(error_new("process %d is another user's, or is protected", pid),
                        "run backstay as its user, or with sudo");
}

struct error *attached_check(pid_t pid)
{
    long owner;
    if (!proc_status_number(pid, "Tgid:", &owner))
        return kill(pid, 0) != 0 && errno == EPERM
                   ? attached_not_ours(pid)
                   : error_advise(error_new("there is no process %d", pid),
                                  "find its ID with 'pgrep NAME'");
    if (owner != pid)
        return error_advise(error_new("%d is a thread", pid),
                            "record its process with '-p %ld', and choose the thread with "
                            "'backstay report --thread %d'",
                            owner, pid);
    return proc_living_thread(pid) ? NULL : attached_explain(pid, NULL);
}

struct error *attached_explain(pid_t pid, struct error *error)
{
    int code = error ? error->code : ESRCH;
    if (code != ESRCH && code != EACCES && code != EPERM && code != EMFILE)
        return error_wrap(error, "cannot sample process %d", pid);
    error_free(error);
    if (code == EMFILE)
        return error_advise(
            error_new("process %d and its children have too many threads for the limit on open "
                      "files: each needs several for each CPU",
                      pid),
            "raise 'ulimit -Hn'");
    return code == ESRCH
               ? error_advise(
                     error_new("process %d has ended", pid),
                     "to record a program from its start, use 'backstay record -- COMMAND'")
               : attached_not_ours(pid);
}

void attached_warn(pid_t pid, void (*warn)(const char *text))
{
    long scope = 0;
    if (proc_probe(proc_living_thread(pid), 0) == PROC_DENIED) {
        proc_kernel_setting("yama/ptrace_scope", &scope);
        AUTO_FREE char *text = xformat(
            "process %d may be sampled but not read, so stacks over 64 KB and those of sleeping "
            "threads stay broken; %s",
            pid,
            scope ? "use sudo, or run 'sudo sysctl kernel.yama.ptrace_scope=0'"
                  : "in a container, allow it with '--cap-add SYS_PTRACE'");
        warn(text);
    }
}

static char *command_line_of(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/cmdline", proc_living_thread(pid));
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    AUTO_VECTOR(char *) words = {0};
    AUTO_FREE char *word = NULL;
    /* A program that writes a title over its arguments leaves empty ones after it. */
    for (size_t room = 0; file && getdelim(&word, &room, '\0', file) > 0;)
        if (*word)
            vector_push(&words, xstrdup(word));
    if (!words.count)
        return xformat("process %d", pid);
    vector_push(&words, NULL);
    char *line = supervisor_command_line(words.items);
    VECTOR_EACH(each, &words)
        free(*each);
    return line;
}

char *attached_command_line(const struct scope *scope)
{
    if (scope->pids.count)
        return command_line_of(scope->pids.items[0]);
    return xstrdup(scope->kind == SCOPE_CGROUP ? scope->cgroup : "[machine]");
}
