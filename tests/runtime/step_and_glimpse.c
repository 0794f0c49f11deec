/* step_and_glimpse INTERPRETER ARGUMENT...
 *
 * Single-steps a script from when it sends itself SIGUSR1, and takes its stack at each instruction.
 * Prints a line for each: the program counter, the reason if the stack is broken, and the script's
 * calls from the root on. A call is FUNCTION:LINE:DEPTH, with the depth of the native frame that
 * runs it. */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "linux/proc.h"
#include "support/stepper.h"
#include "target/live_system.h"
#include "target/target.h"

static void run_to_signal(const struct stepper *stepper)
{
    int status;
    if (ptrace(PTRACE_CONT, stepper->pid, NULL, NULL) != 0 ||
        waitpid(stepper->pid, &status, 0) < 0 || !WIFSTOPPED(status) || WSTOPSIG(status) != SIGUSR1)
        errx(EXIT_FAILURE, "the script did not send itself SIGUSR1");
}

struct start {
    struct tasks *tasks;
    pid_t pid;
};

static void announce(void *context, const struct mapping *mapping, bool is_code)
{
    const struct start *start = context;
    if (is_code)
        tasks_take_notice(start->tasks, &(struct event){EVENT_MAPPING, clock_now_ns(), start->pid,
                                                        start->pid, .mapping = *mapping});
}

static void print_calls(const struct target *target, const struct sampled_stack *stack)
{
    printf("0x%" PRIx64 "\t%s", stack->places->pc,
           stack->ending ? ending_reason(stack->ending) : "");
    for (size_t i = stack->count, depth = 0; i--;) {
        if (stack->frames[i].image != IMAGE_LANGUAGES) {
            depth++;
            continue;
        }
        const struct runtime_name *name =
            runtime_names_find(&target->weaver.names, stack->frames[i].link_address);
        printf("\t%s:%" PRIu32 ":%zu", name->function, name->line, depth);
    }
    putchar('\n');
}

int main(__attribute__((unused)) int argc, char **argv)
{
    static struct system_window window;
    struct stepper stepper;
    stepper_init(&stepper, argv + 1, STEP_FROM_LOADER);
    run_to_signal(&stepper);
    struct system system = live_system();
    struct target target;
    target_init(&target, &system, NULL);
    target_read_runtimes(&target);
    target_keep_places(&target);
    tasks_take_notice(&target.tasks,
                      &(struct event){EVENT_EXEC, 0, stepper.pid, stepper.pid, .name = ""});
    struct thread *thread = tasks_find(&target.tasks, stepper.pid);
    proc_each_mapping(stepper.pid, announce, &(struct start){&target.tasks, stepper.pid});

    while (stepper_step(&stepper)) {
        struct capture capture = {.kind = CAPTURE_NATIVE,
                                  .registers = stepper.registers,
                                  .stack = system_window_init(&window, &system, stepper.pid)};
        struct sampled_stack stack = target_unwind(&target, thread, &capture);
        print_calls(&target, &stack);
    }
    target_deinit(&target);
    stepper_deinit(&stepper);
    return stepper.exit_status != 0;
}
