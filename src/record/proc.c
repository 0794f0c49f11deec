#include "record/proc.h"

#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>

#include "base/memory.h"

static FILE *open_for_thread(pid_t tid, const char *name)
{
    AUTO_FREE char *path = xformat("/proc/%d/%s", tid, name);
    return fopen(path, "re");
}

bool proc_kernel_setting(const char *name, long *value)
{
    AUTO_FREE char *path = xformat("/proc/sys/kernel/%s", name);
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    return file && fscanf(file, "%ld", value) == 1;
}

static bool is_in_signal_set(pid_t tid, const char *label, int signal_number)
{
    AUTO_FCLOSE FILE *file = open_for_thread(tid, "status");
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) > 0;)
        if (strncmp(line, label, strlen(label)) == 0)
            return strtoull(line + strlen(label), NULL, 16) >> (signal_number - 1) & 1;
    return false;
}

bool proc_blocks_signal(pid_t tid, int signal_number)
{
    return is_in_signal_set(tid, "SigBlk:", signal_number);
}

bool proc_catches_signal(pid_t tid, int signal_number)
{
    return is_in_signal_set(tid, "SigCgt:", signal_number);
}

bool proc_has_pending_signal(pid_t pid, int signal_number)
{
    return is_in_signal_set(pid, "ShdPnd:", signal_number);
}

void proc_each_mapping(pid_t tid, void (*visit)(void *, const struct mapping *, bool is_code),
                       void *context)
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

size_t proc_read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
    struct iovec local = {out, size}, remote = {(void *)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return MAX(got, 0);
}
