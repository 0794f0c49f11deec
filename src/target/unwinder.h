/* Turns a capture into a stack: walks it, has doubtful unwind information checked, keeps only the
 * frames that can be trusted, and says why the rest is missing. */
#pragma once

#include "target/tasks.h"
#include "unwind/ending.h"

enum { UNWINDER_MAX_FRAMES = 65536 };

struct sampled_stack {
    const struct walk_frame *frames; /* the leaf first, the kernel's included; at least one */
    size_t count;
    enum ending ending;
    bool is_cut;      /* more of the thread's memory would have taken the walk further */
    bool would_fit;   /* it is cut by a page that the kernel could not copy, not by its size */
    uint64_t last_sp; /* in the outermost frame */
};

/* If the stack is cut, says why the rest was not read. What kept a hold away is always named. */
static inline void sampled_stack_explain_cut(struct sampled_stack *stack, enum ending ending)
{
    bool blames_size = ending == ENDING_SHORT_COPY || ending == ENDING_BEFORE_HOLDS;
    if (stack->is_cut)
        stack->ending = stack->would_fit && blames_size ? ENDING_EARLY_END : ending;
}

struct unwinder {
    struct tasks *tasks;
    struct rule_cache *cache;
    struct walk_frame *frames;
};

void unwinder_init(struct unwinder *unwinder, struct tasks *tasks);
void unwinder_deinit(struct unwinder *unwinder);

/* The frame for a running address, with no walk. */
struct walk_frame unwinder_lone_frame(const struct process *process, uint64_t pc);

/* The result's frames last until the next call. */
struct sampled_stack unwinder_run(struct unwinder *unwinder, const struct thread *thread,
                                  struct capture *capture);
