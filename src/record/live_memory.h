/* Unwinds and logs the kernel's samples, and sees to those that need more of their thread's memory
 * than the kernel copied.
 *
 * If the copy ended at a page that was never touched, one read from outside maps that page, and
 * later copies pass it. If samples keep being cut, it has the source hold threads (hold/holder.h),
 * tells it what each one's walks need, and turns it off again once they have long needed nothing.
 * A thread that runs an interpreter needs a hold for each sample, to read its calls. One in a Go
 * program needs one whenever its frames are on two stacks.
 */
#pragma once

#include "log/log.h"
#include "sample/source.h"

struct live_memory {
    const struct source *source;
    struct log *log;
    const struct counters *counters;
    bool may_hold; /* by the user's leave */

    bool is_holding;
    uint64_t sample_count;
    uint64_t last_need;  /* the count at the latest sample that needed a hold, or 0 */
    uint64_t patience;   /* the samples without one that end the holding */
    uint64_t hold_count; /* of those that gave a stack */
    struct map compiled; /* the processes whose captures must not wait */
};

/* For when a process may have got or lost a runtime. */
void live_memory_follow_runtimes(struct live_memory *live, struct process *process);

/* For a stack that lacks Go's other one: tells the source how to find it from now on. */
void live_memory_answer_go(struct live_memory *live, struct thread *thread,
                           const struct capture *capture);

void live_memory_take_sample(struct live_memory *live, struct thread *thread, struct event *event);
void live_memory_take_hold(struct live_memory *live, const struct event *event);

/* Logs the samples that have waited too long for a hold. */
void live_memory_review(struct live_memory *live, uint64_t now_ns);

/* Logs all that wait. They refer to images and to the profile, so this comes before either closes.
 */
void live_memory_flush(struct live_memory *live);

void live_memory_forget(struct live_memory *live, struct thread *thread);
