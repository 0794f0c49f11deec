#include "count/engine/disguise.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#include "count/engine/cache.h"
#include "count/engine/exe_link.h"

/* More than the engine maps for itself, beside the shared memory. */
#define OWN_MEMORY (1UL << 30)

/* Which argument it is. The newer calls take a folder first. */
static size_t path_position(long number)
{
    return number != SYS_open && number != SYS_readlink && number != SYS_stat;
}

/* A path can be read once the kernel has accepted it. */
static const char *path_of(long number, const uint64_t arguments[6], long result)
{
    return result >= 0 && arguments[path_position(number)]
               ? (const char *)arguments[path_position(number)]
               : "";
}

static int folder_of(long number, const uint64_t arguments[6])
{
    return path_position(number) ? (int)arguments[0] : AT_FDCWD;
}

static long repeat_on(const char *path, long number, const uint64_t given[6])
{
    uint64_t arguments[6];
    memcpy(arguments, given, sizeof arguments);
    arguments[path_position(number)] = (uintptr_t)path;
    return machine_program_call(number, arguments);
}

long disguise_open(struct thread *thread, long number, const uint64_t arguments[6])
{
    long fd = machine_interruptible_call(number, arguments, &thread->machine);
    const char *path = path_of(number, arguments, fd);
    if (own_equal(path, "/dev/urandom") || own_equal(path, "/dev/random"))
        connection_note(SIGN_RANDOM);
    struct stat status;
    char target[PATH_MAX];
    if (!exe_link_follow(folder_of(number, arguments), path, target) ||
        OWN_CALL(fstat, fd, &status) != 0 || !exe_link_is_engine(&status))
        return fd;
    OWN_CALL(close, fd);
    return repeat_on(target, number, arguments);
}

long disguise_read_link(struct thread *thread, long number, const uint64_t arguments[6])
{
    long size = machine_interruptible_call(number, arguments, &thread->machine);
    char text[PATH_MAX];
    if (!exe_link_read(folder_of(number, arguments), path_of(number, arguments, size), text))
        return size;
    const uint64_t *rest = arguments + path_position(number);
    memset((void *)rest[1], 0, size);
    size = strnlen(text, (int)rest[2]);
    memcpy((void *)rest[1], text, size);
    return size;
}

long disguise_status(struct thread *thread, long number, const uint64_t arguments[6])
{
    long result = machine_interruptible_call(number, arguments, &thread->machine);
    uint64_t flags = number == SYS_statx        ? arguments[2]
                     : number == SYS_newfstatat ? arguments[3]
                                                : 0;
    char target[PATH_MAX];
    if (flags & AT_SYMLINK_NOFOLLOW ||
        !exe_link_follow(folder_of(number, arguments), path_of(number, arguments, result), target))
        return result;
    return repeat_on(target, number, arguments);
}

static void shift_limit(struct rlimit *limit, int64_t by)
{
    rlim_t *values[] = {&limit->rlim_cur, &limit->rlim_max};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (*values[i] < 1UL << 62 && (int64_t)*values[i] + by >= 0)
            *values[i] += by;
}

long disguise_limit(struct thread *thread, long number, const uint64_t arguments[6])
{
    (void)thread;
    bool has_pid = number == SYS_prlimit64;
    uint32_t resource = arguments[has_pid];
    if ((resource != RLIMIT_AS && resource != RLIMIT_DATA) || (has_pid && arguments[0]))
        return machine_program_call(number, arguments);
    int64_t own = OWN_MEMORY + (resource == RLIMIT_AS ? sizeof *counts : 0);
    void *wanted = (void *)(has_pid ? arguments[2] : number == SYS_setrlimit ? arguments[1] : 0);
    void *told = (void *)(has_pid ? arguments[3] : number == SYS_getrlimit ? arguments[1] : 0);
    struct rlimit limit, old;
    if (wanted && !machine_copy(&limit, wanted, sizeof limit))
        return -EFAULT;
    if (wanted)
        shift_limit(&limit, own);
    long result = OWN_CALL(prlimit64, 0, resource, wanted ? &limit : NULL, &old);
    if (result != 0 || !told)
        return result;
    shift_limit(&old, -own);
    return machine_copy(told, &old, sizeof old) ? 0 : -EFAULT;
}

/* Installs the program's filter behind a test that lets the engine's own calls pass. */
static long add_filter(struct thread *thread, long number, const uint64_t given[6])
{
    const size_t ip = offsetof(struct seccomp_data, instruction_pointer);
    const size_t low = BYTE_ORDER == BIG_ENDIAN ? 4 : 0;
    const uint64_t own = (uintptr_t)machine_own_call_end;
    const struct sock_filter test[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ip + low),
        BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)own, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, ip + 4 - low),
        BPF_JUMP(BPF_JMP | BPF_JEQ, own >> 32, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_IMM, 0),
    };
    struct sock_fprog filter;
    if (!machine_copy(&filter, (void *)given[2], sizeof filter))
        return -EFAULT;
    if (filter.len == 0 || filter.len > BPF_MAXINSNS)
        return -EINVAL;
    AUTO_FREE struct sock_filter *whole = xcalloc(COUNT_OF(test) + filter.len, sizeof *whole);
    memcpy(whole, test, sizeof test);
    if (!machine_copy(whole + COUNT_OF(test), filter.filter, filter.len * sizeof *whole))
        return -EFAULT;
    filter = (struct sock_fprog){COUNT_OF(test) + filter.len, whole};
    long result = machine_program_call(number, OWN_SIX(given[0], given[1], &filter, 0, 0, 0));
    thread->process->is_confined |= result >= 0;
    return result;
}

long disguise_control(struct thread *thread, long number, const uint64_t arguments[6])
{
    int option = number == SYS_prctl ? (int)arguments[0] : PR_SET_SECCOMP;
    if (option == PR_SET_SECCOMP) {
        uint32_t mode = number == SYS_prctl ? arguments[1] : arguments[0] + SECCOMP_MODE_STRICT;
        /* Libraries try it with flags that must fail, to learn whether the call exists. */
        if (mode == SECCOMP_MODE_STRICT && (number == SYS_prctl || !(arguments[1] | arguments[2])))
            connection_refuse(OBSTACLE_SYSTEM_CALL, "seccomp's strict mode");
        if (mode == SECCOMP_MODE_FILTER && arguments[2])
            return add_filter(thread, number, arguments);
    }
    if (option == PR_SET_SYSCALL_USER_DISPATCH && arguments[1] != PR_SYS_DISPATCH_OFF)
        connection_refuse(OBSTACLE_SYSTEM_CALL, "prctl(PR_SET_SYSCALL_USER_DISPATCH)");
    long result = machine_program_call(number, arguments);
    if (option == PR_SET_NAME)
        connection_rename(thread);
    return result;
}

/* A debugger's child should be the program that it expects. */
long disguise_trace(struct thread *thread, long number, const uint64_t arguments[6])
{
    long result = machine_interruptible_call(number, arguments, &thread->machine);
    thread->process->is_confined |= arguments[0] == PTRACE_TRACEME && result == 0;
    return result;
}
