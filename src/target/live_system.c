#include "target/live_system.h"

#include <fcntl.h>
#include <inttypes.h>

#include "arch/host.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/hash.h"
#include "binary/names/running_kernel.h"
#include "linux/proc.h"

enum { LARGEST_SALVAGED_FILE = 256 << 20 };

/* A file made since the mapping may have been given the old one's inode number. */
static bool is_written_since(const struct stat *status, uint64_t time_ns)
{
    uint64_t modified_ns = status->st_mtim.tv_sec * SECOND + status->st_mtim.tv_nsec;
    uint64_t age_ns = clock_read_ns(CLOCK_REALTIME) - modified_ns;
    return age_ns < clock_now_ns() - time_ns;
}

/* Looks before it opens: opening a device can have effects. Takes the path. With a time of 0, the
 * file may have been written since. */
static int open_if_same(char *path, const struct mapping *mapping, uint64_t time_ns)
{
    struct stat status;
    bool is_same = stat(path, &status) == 0 && mapping_is_of_file(mapping, &status) &&
                   !(time_ns && is_written_since(&status, time_ns));
    int fd = is_same ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    free(path);
    return fd;
}

/* A descriptor for the very file that the thread mapped at that time, or -1. */
static int open_mapped(pid_t tid, const struct mapping *mapping, uint64_t time_ns)
{
    /* Its own root comes first: in another mount namespace, equal inode numbers prove little. */
    int fd = open_if_same(xformat("/proc/%d/root%s", tid, mapping->path), mapping, time_ns);
    if (fd < 0)
        fd = open_if_same(xstrdup(mapping->path), mapping, time_ns);
    if (fd < 0)
        fd = open_if_same(xformat("/proc/%d/exe", tid), mapping, time_ns);
    if (fd < 0) /* only a privileged user may follow these links */
        fd = open_if_same(
            xformat("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end),
            mapping, time_ns);
    return fd;
}

struct salvage {
    pid_t tid;
    uint64_t inode;
    struct buffer file;
};

/* Where segments share a page, the first is kept: later ones are written to by the loader. */
static void salvage_part(void *context, const struct mapping *part, bool is_code)
{
    (void)is_code;
    struct salvage *salvage = context;
    struct buffer *file = &salvage->file;
    uint64_t had = file->size, end = part->file_offset + (part->end - part->start);
    if (part->inode != salvage->inode || end <= had || end > LARGEST_SALVAGED_FILE ||
        (had ? memcmp(file->bytes, ELFMAG, SELFMAG) != 0 : part->file_offset != 0))
        return;
    memset(buffer_extend(file, end - had), 0, end - had);
    uint64_t from = MAX(had, part->file_offset);
    proc_read_memory(salvage->tid, part->start + (from - part->file_offset), file->bytes + from,
                     end - from);
}

/* The last resort: rebuilds the file's loaded parts from the process's memory. That has its unwind
 * tables, but no section headers. NULL if the process is gone or the file is not ELF. */
static struct elf_file *salvage_file(pid_t tid, const struct mapping *mapping)
{
    struct salvage salvage = {tid, mapping->inode};
    proc_each_mapping(tid, salvage_part, &salvage);
    AUTO(buffer_deinit) struct buffer bytes = salvage.file;
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes.bytes;
    if (!header || header->e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    AUTO_FREE char *path = mapping_file_path(mapping);
    struct elf_file *file = NULL;
    error_free(elf_file_from_memory(bytes.bytes, bytes.size, path, &file));
    return file;
}

/* Every 64-bit process has the same vDSO as this one. */
static uint64_t identify(void *context, const struct event *notice)
{
    (void)context;
    if (mapping_is_vdso(&notice->mapping))
        return hash_text(notice->mapping.path);
    AUTO_CLOSE int fd = open_mapped(notice->tid, &notice->mapping, notice->time_ns);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return 0;
    uint64_t parts[] = {status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                        status.st_mtim.tv_nsec};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_number((hash ^ hash >> 32) + parts[i]);
    return hash;
}

static bool shares_with_us(pid_t tid, const char *name)
{
    AUTO_FREE char *our_path = xformat("/proc/self/%s", name);
    AUTO_FREE char *their_path = xformat("/proc/%d/%s", tid, name);
    struct stat ours, theirs;
    return stat(our_path, &ours) == 0 && stat(their_path, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

/* Debug files are sought at the end, by when the process may be gone. -1 if its files are ours. */
static int open_root(pid_t tid)
{
    if (shares_with_us(tid, "ns/mnt") && shares_with_us(tid, "root"))
        return -1;
    AUTO_FREE char *path = xformat("/proc/%d/root", tid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static struct error *open_code(void *context, const struct event *notice, struct elf_file **opened)
{
    (void)context;
    const struct mapping *mapping = &notice->mapping;
    if (mapping_is_vdso(mapping))
        return binary_open_vdso(opened);
    AUTO_FREE char *path = mapping_file_path(mapping);
    int fd = open_mapped(notice->tid, mapping, notice->time_ns);
    if (fd >= 0) { /* a file that is not ELF holds generated code */
        error_free(elf_file_adopt(fd, path, opened));
        if (*opened)
            (*opened)->root_fd = open_root(notice->tid);
        return NULL;
    }
    *opened = salvage_file(notice->tid, mapping);
    if (!*opened)
        return error_new("%s was unreadable, or gone before it could be opened", path);
    return error_advise(error_new("%s was read from memory, so it may lack names and lines", path),
                        "root can read a file that was deleted or replaced");
}

static int open_log(void *context, const struct event *notice)
{
    (void)context;
    return open_mapped(notice->tid, &notice->mapping, 0);
}

/* The map is read at the end, by when the process may be gone, so its /tmp is held open. */
static void find_perf_map(void *context, pid_t pid, struct perf_map *map)
{
    (void)context;
    AUTO_FREE char *folder = xformat("/proc/%d/root/tmp", pid);
    struct stat ours, theirs;
    long owner, inner_pid;
    proc_status_number(pid, "Uid:", &owner);
    map->owner = owner;
    struct proc_task task;
    if (proc_read_task(pid, 0, &task))
        map->started = time(NULL) - task.age_ns / SECOND - 1;
    if (!proc_status_number(pid, "NSpid:", &inner_pid) || stat(folder, &theirs) != 0 ||
        (inner_pid == pid && stat("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino))
        return;
    map->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (map->folder_fd < 0)
        return;
    free(map->path);
    map->path = xformat("/proc/self/fd/%d/perf-%ld.map", map->folder_fd, inner_pid);
}

static void each_mapping(void *context, pid_t tid, mapping_visitor *visit, void *visit_context)
{
    (void)context;
    proc_each_mapping(tid, visit, visit_context);
}

static size_t read_memory(void *context, pid_t tid, uint64_t address, void *out, size_t size)
{
    (void)context;
    return proc_read_memory(tid, address, out, size);
}

static bool find_setting(void *context, pid_t pid, struct process_setting *setting)
{
    (void)context;
    AUTO_FREE char *link = xformat("/proc/%d/cwd", pid);
    char folder[PATH_MAX] = "";
    struct proc_task task;
    if (readlink(link, folder, sizeof folder - 1) < 0 || !proc_read_task(pid, 0, &task))
        return false;
    /* The kernel rounds the start down to a tick. */
    uint64_t start_unix_ns =
        clock_read_ns(CLOCK_REALTIME) - task.age_ns + SECOND / sysconf(_SC_CLK_TCK);
    *setting =
        (struct process_setting){xformat("/proc/%d/root", pid), xstrdup(folder), start_unix_ns};
    return true;
}

struct system live_system(void)
{
    struct system system = {host_arch, time(NULL), RUNNING_KERNEL_LIST, "",           identify,
                            open_code, open_log,   find_perf_map,       each_mapping, read_memory};
    system.find_setting = find_setting;
    AUTO_FREE char *boot_id = running_kernel_boot_id();
    snprintf(system.boot_id, sizeof system.boot_id, "%s", boot_id);
    return system;
}

struct process *live_system_adopt(struct tasks *tasks, pid_t pid)
{
    AUTO_FREE pid_t *tids = proc_list_threads(pid);
    struct proc_task task;
    for (const pid_t *tid = tids; *tid; tid++)
        if (proc_read_task(pid, *tid, &task) && !proc_task_has_ended(&task))
            tasks_take_notice(tasks,
                              &(struct event){EVENT_RENAME, 0, pid, *tid, .name = task.name});
    const struct thread *thread = tasks_find(tasks, proc_living_thread(pid));
    if (!thread || !proc_read_task(pid, 0, &task))
        return NULL;
    memcpy(thread->process->name, task.name, sizeof task.name);
    thread->process->is_kernel_thread = task.is_kernel_thread;
    char auxv[1024] = "";
    proc_read_text(pid, thread->tid, "auxv", auxv, sizeof auxv);
    tasks_adopt(tasks, thread, cursor_over(auxv, sizeof auxv, HOST_IS_BIG_ENDIAN));
    return thread->process;
}
