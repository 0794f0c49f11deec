#include "count/engine/requests.h"

#include "count/engine/signals.h"
#include "count/engine/simulator.h"

enum {
    RUNNING_ON_VALGRIND = 0x1001,
    DUMP_STATS = 'C' << 24 | 'T' << 16,
    ZERO_STATS,
    TOGGLE_COLLECT,
    DUMP_STATS_AT,
    START_INSTRUMENTATION,
    STOP_INSTRUMENTATION,
};

/* Clearing the cache brings every thread to the dispatcher, and takes the simulation out of the
 * translations or puts it in. */
static void instrument(struct thread *thread, bool is_on)
{
    lock_take(&engine_lock);
    bool changes = frames_are_instrumented != is_on;
    frames_are_instrumented = is_on;
    if (changes)
        cache_clear();
    struct thread *each;
    LIST_FOREACH(each, &engine_threads, others)
    if (changes && each->simulator)
        simulator_empty_caches(each->simulator);
    lock_release(&engine_lock);
    frames_follow_collection(thread);
}

static void dump(struct thread *thread, const char *label)
{
    char *copy = memset(thread->shared->label, 0, COUNTS_TEXT_SIZE);
    for (size_t i = 0; label && i < COUNTS_TEXT_SIZE - 1; i++)
        if (!machine_copy(&copy[i], &label[i], 1) || !copy[i])
            break;
    connection_ask(thread, QUESTION_DUMP);
}

static void serve(struct thread *thread, uint64_t request, uint64_t argument)
{
    contexts_switch(thread, thread->fast->context);
    switch (request) {
    case RUNNING_ON_VALGRIND: /* a program may act differently if it is told so */
        if (settings.poses_as_valgrind)
            machine_answer_request(&thread->machine, 1);
        break;
    case DUMP_STATS:
    case DUMP_STATS_AT:
        dump(thread, request == DUMP_STATS ? NULL : (const char *)argument);
        break;
    case ZERO_STATS:
        connection_ask(thread, QUESTION_ZERO);
        break;
    case TOGGLE_COLLECT:
        thread->wants_collection = !thread->wants_collection;
        frames_follow_collection(thread);
        break;
    case START_INSTRUMENTATION:
    case STOP_INSTRUMENTATION:
        instrument(thread, request == START_INSTRUMENTATION);
        break;
    default:
        break;
    }
}

void requests_serve(struct thread *thread)
{
    /* A thread that has a signal is as good as quiet. */
    bool is_quiet = signals_begin_quiet(thread);
    uint64_t words[2];
    if (machine_copy(words, (void *)machine_request_address(&thread->machine), sizeof words))
        serve(thread, words[0], words[1]);
    if (is_quiet)
        signals_end_quiet(thread);
}
