#include "linux/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/vector.h"

enum { FLAG_EXITING = 0x4, FLAG_KERNEL_THREAD = 0x200000 }; /* the kernel's PF_ flags */

static FILE *open_for_thread(pid_t tid, const char *name)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", tid, name);
    return fopen(path, "re");
}

bool proc_is_ours(void)
{
    char text[16] = "";
    return readlink("/proc/self", text, sizeof text - 1) > 0 && strtol(text, NULL, 10) == getpid();
}

struct error *proc_require_ours(const char *option)
{
    if (proc_is_ours())
        return NULL;
    return error_advise(error_new("%s needs the /proc of this PID namespace", option),
                        "mount it, as 'unshare --mount-proc' does");
}

static bool read_text(const char *path, char *text, size_t room)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);
    text[MAX(size, 0)] = '\0';
    return size > 0;
}

/* A setting must be read in one piece, which a stream that gets no buffer does not do. */
bool proc_kernel_setting(const char *name, long *value)
{
    AUTO_FREE char *path = xformat("/proc/sys/kernel/%s", name);
    char text[32];
    return read_text(path, text, sizeof text) && sscanf(text, "%ld", value) == 1;
}

int64_t proc_clock_offset_ns(void)
{
    char text[128];
    int64_t seconds, nanoseconds;
    read_text("/proc/self/timens_offsets", text, sizeof text);
    /* The monotonic clock comes first, by its name or its number. */
    if (sscanf(text, "%*s %" SCNd64 " %" SCNd64, &seconds, &nanoseconds) != 2)
        return 0;
    return seconds * (int64_t)SECOND + nanoseconds;
}

static char *path_of(pid_t pid, pid_t tid, const char *name)
{
    return tid ? xformat("/proc/%d/task/%d/%s", pid, tid, name) : xformat("/proc/%d/%s", pid, name);
}

bool proc_read_text(pid_t pid, pid_t tid, const char *name, char *text, size_t room)
{
    AUTO_FREE char *path = path_of(pid, tid, name);
    return read_text(path, text, room);
}

bool proc_read_task(pid_t pid, pid_t tid, struct proc_task *task)
{
    char text[1024];
    proc_read_text(pid, tid, "stat", text, sizeof text);
    /* The name may hold brackets itself. */
    const char *name = strchr(text, '('), *rest = strrchr(text, ')');
    unsigned flags;
    uint64_t user, kernel, start, pages, tick_ns = SECOND / sysconf(_SC_CLK_TCK);
    if (!name || !rest ||
        sscanf(rest,
               ") %c %d %*s %*s %*s %*s %u %*s %*s %*s %*s %" SCNu64 " %" SCNu64
               " %*s %*s %*s %*s %*s %*s %" SCNu64 " %*s %" SCNu64,
               &task->state, &task->parent, &flags, &user, &kernel, &start, &pages) != 7)
        return false;
    snprintf(task->name, sizeof task->name, "%.*s", (int)(rest - name - 1), name + 1);
    task->is_kernel_thread = flags & FLAG_KERNEL_THREAD;
    task->is_ending = flags & FLAG_EXITING;
    task->resident_bytes = pages * getpagesize();
    task->user_ns = user * tick_ns;
    task->kernel_ns = kernel * tick_ns;
    task->age_ns = clock_read_ns(CLOCK_BOOTTIME) - start * tick_ns;
    return true;
}

/* The file has the call's number, its six arguments if there is a call, and the two registers. */
enum proc_look proc_read_wait(pid_t pid, pid_t tid, struct proc_wait *wait)
{
    char text[256], *at;
    *wait = (struct proc_wait){{NO_SYSTEM_CALL}};
    if (!proc_read_text(pid, tid, "syscall", text, sizeof text))
        return PROC_FORBIDDEN;
    long call = strtol(text, &at, 10);
    if (at == text)
        return PROC_RUNNING;
    wait->call = (struct system_call){MAX(call, NO_SYSTEM_CALL), .is_waiting = call >= 0};
    for (size_t i = 0; call >= 0 && i < COUNT_OF(wait->call.arguments); i++)
        wait->call.arguments[i] = strtoull(at, &at, 16);
    wait->sp = strtoull(at, &at, 16);
    wait->pc = strtoull(at, &at, 16);
    return PROC_ASLEEP;
}

pid_t *proc_list_threads(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/task", pid);
    VECTOR(pid_t) tids = {0};
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (*entry->d_name != '.')
            vector_push(&tids, strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    vector_push(&tids, 0);
    return tids.items;
}

pid_t proc_living_thread(pid_t pid)
{
    AUTO_FREE pid_t *tids = proc_list_threads(pid);
    struct proc_task task;
    for (const pid_t *tid = tids; *tid; tid++)
        if (proc_read_task(pid, *tid, &task) && !proc_task_has_ended(&task))
            return *tid;
    return 0;
}

/* The whole file, which has no bound: it lists the user's groups. The caller frees it. */
static char *read_status(pid_t pid, pid_t tid)
{
    AUTO_FREE char *path = path_of(pid, tid, "status");
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    char *text = NULL;
    if (file && getdelim(&text, &(size_t){0}, '\0', file) > 0)
        return text;
    free(text);
    return xstrdup("");
}

/* The last value on the line with that label, or "". */
static const char *status_value(const char *status, const char *label)
{
    AUTO_FREE char *start = xformat("\n%s", label);
    const char *line = strstr(status, start);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;
    return tab ? tab + 1 : "";
}

bool proc_status_number(pid_t tid, const char *label, long *value)
{
    AUTO_FREE char *status = read_status(tid, 0);
    const char *text = status_value(status, label);
    *value = strtol(text, NULL, 10);
    return *text;
}

bool proc_read_status(pid_t pid, pid_t tid, struct proc_status *status)
{
    AUTO_FREE char *text = read_status(pid, tid);
    char state = *status_value(text, "State:");
    *status = (struct proc_status){
        .switches = strtoull(status_value(text, "voluntary_ctxt_switches:"), NULL, 10) +
                    strtoull(status_value(text, "nonvoluntary_ctxt_switches:"), NULL, 10),
        .is_running = state == 'R',
        .inner_tid = strtol(status_value(text, "NSpid:"), NULL, 10),
    };
    return state && state != 'Z' && state != 'X';
}

bool proc_has_pending_signal(pid_t pid, int signal_number)
{
    AUTO_FREE char *status = read_status(pid, 0);
    return strtoull(status_value(status, "ShdPnd:"), NULL, 16) >> (signal_number - 1) & 1;
}

void proc_each_mapping(pid_t tid, mapping_visitor *visit, void *context)
{
    AUTO_FCLOSE FILE *file = open_for_thread(tid, "maps");
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        struct mapping mapping = {0};
        char permissions[5];
        int path_at = 0;
        line[strcspn(line, "\n")] = '\0';
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                   &mapping.start, &mapping.end, permissions, &mapping.file_offset, &mapping.inode,
                   &path_at) != 5)
            continue;
        mapping.path = line + path_at;
        visit(context, &mapping, strchr(permissions, 'x'));
    }
}

/* PROCMAP_QUERY, of Linux 6.11. Without it, a process with many mappings takes milliseconds to
 * search, and a held thread waits for that. */
struct mapping_query {
    uint64_t size, flags, address;
    struct range found;
    uint64_t unused[8];
};

enum { COVERING_OR_NEXT = 0x10 };

#define QUERY_MAPPING _IOWR('f', 17, struct mapping_query)

struct range proc_mapping_from(pid_t tid, uint64_t address)
{
    AUTO_FCLOSE FILE *file = open_for_thread(tid, "maps");
    struct mapping_query query = {sizeof query, COVERING_OR_NEXT, address};
    if (file && ioctl(fileno(file), QUERY_MAPPING, &query) == 0)
        return query.found;
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;) {
        char *dash;
        uint64_t start = strtoull(line, &dash, 16), end = strtoull(dash + 1, NULL, 16);
        if (address < end)
            return (struct range){start, end};
    }
    return (struct range){0};
}

size_t proc_gather_memory(pid_t tid, const struct iovec *pieces, size_t count, void *out)
{
    struct iovec local = {out};
    for (size_t i = 0; i < count; i++)
        local.iov_len += pieces[i].iov_len;
    ssize_t got = process_vm_readv(tid, &local, 1, pieces, count, 0);
    return MAX(got, 0);
}

size_t proc_read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
    return proc_gather_memory(tid, &(struct iovec){(void *)address, size}, 1, out);
}

enum proc_access proc_probe(pid_t tid, uint64_t address)
{
    if (proc_read_memory(tid, address, &(char){0}, 1))
        return PROC_READABLE;
    return errno == EFAULT ? PROC_ABSENT : errno == ESRCH ? PROC_GONE : PROC_DENIED;
}
