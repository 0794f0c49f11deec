#include "target/sleeper.h"

#include <elf.h>

#include "arch/host.h"

static bool is_32_bit(const struct thread *thread, uint64_t sp)
{
    char header[EI_NIDENT];
    return sp <= UINT32_MAX &&
           proc_read_text(thread->process->pid, thread->tid, "exe", header, sizeof header) &&
           header[EI_CLASS] == ELFCLASS32;
}

bool sleeper_read(struct sleeper *sleeper, struct target *target, struct thread *thread,
                  const struct registers *at_switch)
{
    struct proc_wait *wait = &sleeper->wait;
    struct capture capture = {CAPTURE_NATIVE};
    struct proc_task task;
    enum proc_look look = proc_read_wait(thread->process->pid, thread->tid, wait);
    if (look == PROC_RUNNING || !proc_read_task(thread->process->pid, thread->tid, &task) ||
        task.state == 'R' || proc_task_has_ended(&task))
        return false;
    if (look == PROC_ASLEEP && is_32_bit(thread, wait->sp)) {
        capture.kind = CAPTURE_32_BIT;
        wait->call = (struct system_call){NO_SYSTEM_CALL}; /* its numbers mean other calls */
    }
    sleeper->is_stopped = task.state == 'T' || task.state == 't';
    sleeper->state = sleeper->is_stopped ? "stopped" : task.state == 'D' ? "blocked" : "sleeping";
    capture.registers = (struct registers){.pc = wait->pc, .known = 1U << host_arch->sp};
    capture.registers.value[host_arch->sp] = wait->sp;
    if (at_switch->known && at_switch->pc == wait->pc &&
        at_switch->value[host_arch->sp] == wait->sp)
        capture.registers = *at_switch;

    /* The first window is read at once, since the walk may have to load tables. */
    struct system_window window;
    capture.stack = system_window_init(&window, target->images.system, thread->tid);
    if (look == PROC_ASLEEP && capture.stack.move(&capture.stack, wait->sp, 1))
        sleeper->stack = target_unwind(target, thread, &capture);
    else
        sleeper->stack = (struct sampled_stack){.ending = ENDING_SLEEPER_UNREADABLE};
    sleeper->read_ns = window.read_ns;
    return true;
}
