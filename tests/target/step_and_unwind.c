/* step_and_unwind [--from-loader] PROGRAM...
 *
 * Single-steps a program, and at each instruction gives a target what the kernel
 * would: the registers and a copy of the stack from the stack pointer up. Prints each address at
 * which the result is not the true stack, and then the number of steps. */
#include <inttypes.h>

#include "base/clock.h"
#include "linux/proc.h"
#include "support/stepper.h"
#include "target/live_system.h"
#include "target/target.h"

static bool is_frame(const struct process *process, const struct walk_frame *frame,
                     uint64_t address)
{
    const struct code_region *region = address_space_find(&process->space, address);
    return region && region->image == frame->image &&
           address - region->load_bias == frame->link_address;
}

static bool is_true(const struct stepper *stepper, const struct process *process,
                    const struct sampled_stack *stack)
{
    if (stack->ending || stack->count != stepper->callers.count + 1)
        return false;
    for (size_t i = 1; i < stack->count; i++) {
        const struct true_frame *truth = &stepper->callers.items[stepper->callers.count - i];
        bool follows_call = !truth->is_interrupted && !truth->is_signal_stub;
        if (!is_frame(process, &stack->frames[i], truth->address - follows_call))
            return false;
    }
    return is_frame(process, stack->frames, stepper->registers.pc);
}

static void check_step(const struct stepper *stepper, struct target *target, struct thread *thread)
{
    static uint8_t copy[64 << 10];
    uint64_t sp = stepper->registers.value[host_arch->sp];
    struct capture capture = {
        .kind = CAPTURE_NATIVE,
        .registers = stepper->registers,
        .stack = {sp, proc_read_memory(stepper->pid, sp, copy, sizeof copy), copy},
    };
    thread->process->next_survey_ns = 0; /* there are no notices here */
    struct sampled_stack stack = target_unwind(target, thread, &capture);
    if (!is_true(stepper, thread->process, &stack))
        printf("%s 0x%" PRIx64 ": %zu frames for %zu, %s\n",
               images_get(&target->images, stack.frames->image)->path, stack.frames->link_address,
               stack.count, stepper->callers.count + 1, ending_reason(stack.ending));
}

struct start {
    struct tasks *tasks;
    pid_t pid;
};

/* /proc lists the program before its loader, as the kernel's notices do. */
static void announce(void *context, const struct mapping *mapping, bool is_code)
{
    const struct start *start = context;
    if (is_code && (strstr(mapping->path, "/ld-") || mapping->start < (UINT64_C(0x70) << 40)))
        tasks_take_notice(start->tasks, &(struct event){EVENT_MAPPING, clock_now_ns(), start->pid,
                                                        start->pid, .mapping = *mapping});
}

int main(int argc, char **argv)
{
    bool from_loader = argc > 1 && strcmp(argv[1], "--from-loader") == 0;
    struct stepper stepper;
    stepper_init(&stepper, argv + 1 + from_loader,
                 from_loader ? STEP_FROM_LOADER : STEP_FROM_PROGRAM_ENTRY);
    struct system system = live_system();
    struct target target;
    target_init(&target, &system, NULL);
    tasks_take_notice(&target.tasks,
                      &(struct event){EVENT_EXEC, 0, stepper.pid, stepper.pid, .name = ""});
    proc_each_mapping(stepper.pid, announce, &(struct start){&target.tasks, stepper.pid});
    struct thread *thread = tasks_find(&target.tasks, stepper.pid);

    size_t steps = 0;
    do {
        check_step(&stepper, &target, thread);
        steps++;
    } while (stepper_step(&stepper));
    printf("%zu steps\n", steps);

    target_deinit(&target);
    stepper_deinit(&stepper);
    return stepper.exit_status != 0;
}
