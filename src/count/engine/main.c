/* The engine of `backstay count`: a program that loads another into its own process, and runs a
 * translation of it that counts. docs/internals/translator.md describes it. */
#include "count/engine/dispatcher.h"
#include "count/engine/exe_link.h"
#include "count/engine/exec.h"
#include "count/engine/loader.h"
#include "count/engine/memory.h"
#include "count/engine/signals.h"
#include "count/engine/simulator.h"
#include "count/engine/threads.h"

#include <fcntl.h>

static int complain(const char *text)
{
    OWN_CALL(write, STDERR_FILENO, text, strnlen(text, PATH_MAX));
    return COUNTS_REFUSAL_STATUS;
}

static uint64_t choose_shift(void)
{
    uint32_t pages = 0;
    if (!settings.fixes_addresses)
        OWN_CALL(getrandom, &pages, sizeof pages);
    return (uint64_t)(pages >> 8) * MACHINE_PAGE;
}

static _Noreturn void run(const struct handover *handover, const struct invocation *invocation)
{
    if (handover->old_thread)
        counts->threads[handover->old_thread - 1].state = THREAD_ENDED;
    if (!machine_has_model(settings.cpu_model))
        connection_note(SIGN_LESSER_CPU);
    memory_init(choose_shift());
    cache_init(memory_layout.cache);
    struct thread *thread = threads_create_first();
    thread->machine.dispatch = dispatcher_run;
    thread->machine.helper = simulator_help;
    thread->random = handover->random;
    thread->process->last_thread_number = MAX(handover->last_thread_number, 1);
    loader_load(thread, invocation);
    connection_rename(thread);
    connection_note(SIGN_STARTED);
    signals_end_quiet(thread);
    machine_run();
}

int main(int argc, char **argv, char **environment)
{
    struct handover handover;
    bool starts = argc > 3 && own_equal(argv[1], COUNTS_START_WORD);
    if (!starts && (argc <= 3 || !exec_read_handover(argv[1], &handover)))
        return complain("this is a part of backstay; type: backstay count -- COMMAND\n");
    if (!connection_open(starts ? OWN_CALL(openat, AT_FDCWD, argv[2], O_RDWR) : handover.counts_fd))
        return complain("backstay: the translator cannot map the memory that it shares\n");
    if (machine_init())
        connection_refuse(OBSTACLE_FAILURE, "this processor is too old for the translator");
    exe_link_init();
    if (starts)
        exec_start(argv + 3, environment);
    run(&handover,
        &(struct invocation){handover.program_fd, argv[2], argv + 3, environment, argv[0]});
}
