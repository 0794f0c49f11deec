#include "count/engine/system_calls.h"

#include <sys/stat.h>
#include <sys/uio.h>

#include "count/engine/connection.h"
#include "count/engine/disguise.h"
#include "count/engine/exec.h"
#include "count/engine/memory.h"
#include "count/engine/random.h"
#include "count/engine/signals.h"
#include "count/engine/threads.h"

/* The C library's allocator takes this many for a key, on which nothing depends. */
enum { HARMLESS_RANDOM_BYTES = 8 };

static long pass(struct thread *thread, long number, const uint64_t arguments[6])
{
    long result;
    if (machine_special_call(&thread->machine, number, arguments, &result))
        return result;
    return machine_interruptible_call(number, arguments, &thread->machine);
}

/* The kernel would look for the program's critical sections at addresses where none runs. */
static long lack(struct thread *thread, long number, const uint64_t arguments[6])
{
    (void)thread, (void)number, (void)arguments;
    return -ENOSYS;
}

static long read_clock(struct thread *thread, long number, const uint64_t arguments[6])
{
    connection_note(SIGN_CLOCK);
    return pass(thread, number, arguments);
}

static long get_random(struct thread *thread, long number, const uint64_t arguments[6])
{
    static _Atomic size_t taken;
    long size = pass(thread, number, arguments);
    if (size > 0 && settings.fixes_random)
        random_fill(thread, (void *)arguments[0], size);
    if (size > 0 && atomic_fetch_add(&taken, size) + size > HARMLESS_RANDOM_BYTES)
        connection_note(SIGN_RANDOM);
    return size;
}

static bool is_random_device(int fd)
{
    const unsigned memory_devices = 1, random = 8, urandom = 9;
    struct stat status;
    return OWN_CALL(fstat, fd, &status) == 0 && S_ISCHR(status.st_mode) &&
           (status.st_rdev == (memory_devices << 8 | random) ||
            status.st_rdev == (memory_devices << 8 | urandom));
}

static long read_file(struct thread *thread, long number, const uint64_t arguments[6])
{
    long size = pass(thread, number, arguments);
    if (size <= 0 || !settings.fixes_random || !is_random_device(arguments[0]))
        return size;
    const struct iovec whole = {(void *)arguments[1], size};
    const struct iovec *part = number == SYS_readv ? (const struct iovec *)arguments[1] : &whole;
    for (size_t left = size; left; left -= MIN(left, part->iov_len), part++)
        random_fill(thread, part->iov_base, MIN(left, part->iov_len));
    return size;
}

/* These wait with a mask of their own, which also holds for the handler that ends them. */
static long wait_with_mask(struct thread *thread, long number, const uint64_t arguments[6])
{
    long result = pass(thread, number, arguments);
    if (result != -EINTR || !thread->machine.has_signal)
        return result;
    uint64_t address = arguments[number == SYS_rt_sigsuspend ? 0
                                 : number == SYS_ppoll       ? 3
                                 : number == SYS_pselect6    ? 5
                                                             : 4];
    if (number == SYS_pselect6 && address)
        machine_copy(&address, (void *)address, sizeof address);
    struct thread_signals *signals = &thread->signals;
    signals->has_waiting_mask = address && machine_copy(&signals->waiting_mask, (void *)address,
                                                        sizeof signals->waiting_mask);
    return result;
}

static const struct handling {
    system_call *make;
    bool is_quiet;
} handlings[] = {
    [SYS_mmap] = {memory_call},
    [SYS_munmap] = {memory_call},
    [SYS_mprotect] = {memory_call},
    [SYS_pkey_mprotect] = {memory_call},
    [SYS_mremap] = {memory_call},
    [SYS_madvise] = {memory_call},
    [SYS_brk] = {memory_call},
    [SYS_shmat] = {memory_call},
    [SYS_shmdt] = {memory_call},
    [SYS_mlockall] = {memory_call},

    [SYS_rt_sigaction] = {signals_set_action, true},
    [SYS_sigaltstack] = {signals_set_stack, true},
    [SYS_rt_sigreturn] = {NULL, true},
    [SYS_rt_sigsuspend] = {wait_with_mask},
    [SYS_ppoll] = {wait_with_mask},
    [SYS_pselect6] = {wait_with_mask},
    [SYS_epoll_pwait] = {wait_with_mask},
    [SYS_epoll_pwait2] = {wait_with_mask},

    [SYS_clone] = {threads_spawn, true},
    [SYS_clone3] = {threads_spawn, true},
    [SYS_fork] = {threads_spawn, true},
    [SYS_vfork] = {threads_spawn, true},
    [SYS_exit] = {threads_exit, true},
    [SYS_exit_group] = {threads_exit, true},
    [SYS_execve] = {exec_call, true},
    [SYS_execveat] = {exec_call, true},
    [SYS_rseq] = {lack},

    [SYS_open] = {disguise_open},
    [SYS_openat] = {disguise_open},
    [SYS_openat2] = {disguise_open},
    [SYS_readlink] = {disguise_read_link},
    [SYS_readlinkat] = {disguise_read_link},
    [SYS_stat] = {disguise_status},
    [SYS_newfstatat] = {disguise_status},
    [SYS_statx] = {disguise_status},
    [SYS_getrlimit] = {disguise_limit, true},
    [SYS_setrlimit] = {disguise_limit, true},
    [SYS_prlimit64] = {disguise_limit, true},
    [SYS_prctl] = {disguise_control, true},
    [SYS_seccomp] = {disguise_control, true},
    [SYS_ptrace] = {disguise_trace},

    [SYS_clock_gettime] = {read_clock},
    [SYS_gettimeofday] = {read_clock},
    [SYS_time] = {read_clock},
    [SYS_getrandom] = {get_random},
    [SYS_read] = {read_file},
    [SYS_readv] = {read_file},
    [SYS_pread64] = {read_file},
};

static _Noreturn void refuse(long number)
{
    char text[COUNTS_TEXT_SIZE] = "system call ";
    own_append_number(text, sizeof text, number, 10);
    own_append(text, sizeof text, ", on a register or on memory that the translator needs");
    connection_refuse(OBSTACLE_SYSTEM_CALL, text);
}

bool system_calls_make(struct thread *thread)
{
    struct machine_thread *machine = &thread->machine;
    long number = machine_call_number(machine), result = 0;
    uint64_t arguments[6];
    machine_call_arguments(machine, arguments);
    struct handling handling =
        (size_t)number < COUNT_OF(handlings) ? handlings[number] : (struct handling){0};
    thread->is_in_system_call = true;
    if (handling.is_quiet && !signals_begin_quiet(thread))
        result = CALL_NOT_STARTED;
    else if (number == SYS_rt_sigreturn)
        signals_return(thread);
    else
        result = (handling.make ?: pass)(thread, number, arguments);
    if (thread->signals.is_quiet)
        signals_end_quiet(thread);
    thread->is_in_system_call = false;
    if (result == CALL_REFUSED)
        refuse(number);
    if (result != CALL_NOT_STARTED && number != SYS_rt_sigreturn)
        machine_call_return(machine, result == CALL_TO_RESTART ? number : result);
    if (result == CALL_NOT_STARTED || result == CALL_TO_RESTART)
        machine->pc -= MACHINE_SYSTEM_CALL_SIZE;
    return result != CALL_NOT_STARTED;
}
