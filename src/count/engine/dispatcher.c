#include "count/engine/dispatcher.h"

#include "count/engine/regions.h"
#include "count/engine/requests.h"
#include "count/engine/signals.h"
#include "count/engine/simulator.h"
#include "count/engine/stretches.h"
#include "count/engine/system_calls.h"
#include "count/engine/translator.h"

/* How a thread has left translated code. Once it is outside, the exit and its block last only as
 * long as the cache's generation, so what is needed of them is copied. */
struct departure {
    struct exit *exit; /* or NULL */
    uint32_t generation;
    struct exit copy;
    uint32_t function, site;
    uint64_t end;                 /* of the block */
    struct count_stretch stretch; /* only for a system call */
};

static void count(struct thread *thread, struct exit *exit)
{
    if (exit->block->steps)
        simulator_run(thread, exit, 0);
    thread->fast->counters[translator_counter(exit)]++;
    thread->fast->uncharged += exit->length;
}

static void count_interrupted(struct thread *thread)
{
    struct exit partial = simulator_partial_exit(thread->interrupted, thread->interrupted_at);
    thread->interrupted = NULL;
    if (partial.length)
        count(thread, &partial);
}

static void depart(struct thread *thread, struct exit *exit, struct departure *departure)
{
    departure->exit = exit;
    departure->generation = cache_generation;
    departure->copy = *exit;
    departure->site = exit->kind == EXIT_EDGE ? SITE_OF_DIRECT_JUMP : thread->fast->site;
    if (exit->kind == EXIT_LOOKUP) {
        thread->machine.pc = machine_transfer_target(&thread->machine);
        return;
    }
    const struct block *block = exit->block;
    departure->function = block->destination.function;
    departure->end = block->address + block->size;
    thread->machine.pc = exit->kind == EXIT_CHANGED ? block->address : exit->target;
    if (exit->kind == EXIT_EDGE || exit->kind == EXIT_SPECIAL)
        count(thread, exit);
    if (exit->kind == EXIT_SPECIAL)
        departure->stretch = block->stretch;
}

/* A system call is counted first, since it may never return. */
static void take_back_last(struct thread *thread, const struct count_stretch *stretch)
{
    struct fast_state *fast = thread->fast;
    fast->counters[stretches_counter(stretch, stretch->length, false)]--;
    if (stretch->length > 1)
        fast->counters[stretches_counter(stretch, stretch->length - 1, false)]++;
    fast->uncharged--;
}

static void run_special(struct thread *thread, struct departure *departure)
{
    /* Only the simulation sees how long a repeat is. It should then see the code that Callgrind
     * does. */
    if (departure->copy.flow == FLOW_EMULATED)
        machine_emulate(&thread->machine, thread->machine.pc, settings.cpu_model,
                        settings.simulates_caches);
    else if (departure->copy.flow == FLOW_REQUEST)
        requests_serve(thread);
    else if (!system_calls_make(thread))
        take_back_last(thread, &departure->stretch);
    departure->exit = NULL;
    departure->copy.arrival = ARRIVAL_PLAIN;
}

static void enter_handler_if_any(struct thread *thread, struct departure *departure)
{
    uint64_t restorer = signals_deliver(thread);
    if (!restorer)
        return;
    struct code_view view;
    lock_take(&engine_lock);
    bool is_code = regions_view(thread, restorer, &view);
    lock_release(&engine_lock);
    frames_enter_signal(thread, is_code ? view.destination.function : FUNCTION_UNKNOWN);
    departure->copy.arrival = ARRIVAL_CALL;
}

/* Where there is no code, the thread jumps all the same, and the processor tells the kernel. */
static const void *arrive(struct thread *thread, const struct departure *departure)
{
    lock_take(&engine_lock);
    cache_make_room();
    struct exit *exit = departure->generation == cache_generation ? departure->exit : NULL;
    if (exit && exit->kind == EXIT_CHANGED) {
        cache_void(exit->block);
        exit = NULL;
    }
    const struct block *block = translator_follow(thread, exit, thread->machine.pc);
    atomic_store_explicit(&thread->is_inside, true, memory_order_relaxed);
    lock_release(&engine_lock);
    thread->is_astray = !block;
    if (!block)
        return (const void *)thread->machine.pc;
    enum arrival arrival =
        translator_arrival(&departure->copy, departure->function, departure->end, block);
    frames_arrive(thread, arrival, departure->site, block->destination);
    return block->body;
}

const void *dispatcher_run(struct machine_thread *machine)
{
    struct thread *thread = thread_of(machine);
    struct exit *exit = thread->fast->exit ? cache_record(thread->fast->exit) : NULL;
    thread->fast->exit = 0;
    if (exit && exit->kind == EXIT_GATE) {
        machine->pc = exit->block->address;
        frames_arrive(thread, exit->arrival, thread->fast->site, exit->block->destination);
        return exit->block->body;
    }
    struct departure departure;
    departure.exit = NULL;
    departure.copy = (struct exit){.kind = EXIT_LOOKUP, .arrival = ARRIVAL_PLAIN};
    departure.generation = departure.function = departure.site = departure.end = 0;
    if (exit)
        depart(thread, exit, &departure);
    else if (thread->interrupted)
        count_interrupted(thread);
    atomic_store_explicit(&thread->is_inside, false, memory_order_release);
    thread->is_astray = false;
    /* With an exit, the thread first arrives where that leads, and then comes back for its signal.
     */
    if (departure.copy.kind == EXIT_SPECIAL)
        run_special(thread, &departure);
    else if (departure.copy.kind == EXIT_CHANGED)
        departure.copy.arrival = ARRIVAL_PLAIN;
    else if (!exit && machine->has_signal && thread->fast->top != thread->frames)
        enter_handler_if_any(thread, &departure);
    return arrive(thread, &departure);
}
