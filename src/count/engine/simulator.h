/* Callgrind's models of caches and of branch prediction. Each thread has its own, so that threads
 * run in parallel and do not disturb each other's counts.
 *
 * A block logs the registers that its addresses are made of, and has its steps simulated when it is
 * left. */
#pragma once

#include "count/engine/cache.h"

/* Of one block, while it is translated. */
struct simulation_plan {
    struct simulated_step *steps;
    uint8_t step_count, reads, writes, branches;
    uint8_t logged_count;
    uint8_t positions[MACHINE_THREAD_POINTER + 1]; /* of the registers whose values are logged */
    uint64_t fetched_line;
};

/* A block must end once it may have logged this many values. */
enum { SIMULATOR_MOST_LOGS = FAST_LOGGED_VALUES - 8 };

void simulator_begin_plan(struct simulation_plan *plan, struct block *block,
                          const struct instruction *instructions, size_t count);

/* Adds the block's next instruction, and emits what must be logged before it runs. */
void simulator_plan(struct simulation_plan *plan, struct block *block, unsigned index,
                    const struct instruction *instruction);

/* Emits what must be logged after it. */
void simulator_plan_after(struct simulation_plan *plan, const struct instruction *instruction);

/* With empty caches; NULL if nothing is simulated. The caller frees it. */
struct simulator *simulator_create(void);

void simulator_empty_caches(struct simulator *simulator);

/* For a thread that leaves its block by the exit. The target matters if that is indirect. */
void simulator_run(struct thread *thread, const struct exit *exit, uint64_t target);

/* The same as a machine_thread's helper. */
void simulator_help(struct machine_thread *machine, uint32_t exit, uint64_t target);

/* An exit for the first instructions of a block, which a signal has interrupted. */
struct exit simulator_partial_exit(const struct block *block, unsigned length);
