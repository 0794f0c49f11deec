#include "record/sleeper.h"

#include <elf.h>
#include <sys/syscall.h>

#include "arch/host.h"
#include "linux/proc.h"

static bool is_32_bit(const struct thread *thread, uint64_t sp)
{
    char header[EI_NIDENT];
    return sp <= UINT32_MAX &&
           proc_read_text(thread->process->pid, thread->tid, "exe", header, sizeof header) &&
           header[EI_CLASS] == ELFCLASS32;
}

static const char *call_name(long call)
{
    static const char *const names[] = {
#include "record/system_calls.h"
    };
    return call >= 0 && (size_t)call < COUNT_OF(names) ? names[call] : NULL;
}

static void name_state(struct sleeper *sleeper, char letter, long call)
{
    const char *state = letter == 'D' ? "blocked" : "sleeping";
    if (letter == 'T' || letter == 't')
        snprintf(sleeper->state, sizeof sleeper->state, "[stopped]");
    else if (call_name(call))
        snprintf(sleeper->state, sizeof sleeper->state, "[%s in %s]", state, call_name(call));
    else if (call >= 0)
        snprintf(sleeper->state, sizeof sleeper->state, "[%s in system call %ld]", state, call);
    else
        snprintf(sleeper->state, sizeof sleeper->state, "[%s]", state);
}

bool sleeper_read(struct sleeper *sleeper, struct unwinder *unwinder, const struct thread *thread,
                  const struct registers *parting)
{
    struct proc_wait wait;
    struct capture capture = {CAPTURE_NATIVE};
    struct proc_task task;
    enum proc_look look = proc_read_wait(thread->process->pid, thread->tid, &wait);
    if (look == PROC_RUNNING || !proc_read_task(thread->process->pid, thread->tid, &task) ||
        task.state == 'R' || proc_task_has_ended(&task))
        return false;
    if (look == PROC_ASLEEP && is_32_bit(thread, wait.sp)) {
        capture.kind = CAPTURE_32_BIT;
        wait.call = PROC_NO_CALL; /* its numbers mean other calls */
    }
    name_state(sleeper, task.state, wait.call);
    capture.registers = (struct registers){.pc = wait.pc, .known = 1U << host_arch->sp};
    capture.registers.value[host_arch->sp] = wait.sp;
    if (parting->known && parting->pc == wait.pc && parting->value[host_arch->sp] == wait.sp)
        capture.registers = *parting;

    /* The first window is read at once, since the walk may have to load tables. */
    struct proc_window window;
    capture.stack = proc_window_init(&window, thread->tid);
    if (look == PROC_ASLEEP && capture.stack.move(&capture.stack, wait.sp, 1))
        sleeper->stack = unwinder_run(unwinder, thread, &capture);
    else
        sleeper->stack = (struct sampled_stack){.ending = ENDING_SLEEPER_UNREADABLE};
    sleeper->read_ns = window.read_ns;
    return true;
}
