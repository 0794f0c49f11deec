/* The processes being looked at, with their threads and their code. It follows them by notices, and
 * turns a capture into a stack: walks it, has doubtful unwind information checked, keeps only the
 * frames that can be trusted, and says why the rest is missing. */
#pragma once

#include "target/generated_code.h"
#include "target/vetting.h"
#include "target/weaver.h"

enum { TARGET_MAX_FRAMES = 65536 };

struct target {
    struct images images;
    struct tasks tasks;
    struct rule_cache *cache;
    struct vetting vetting;
    struct generated_code generated;
    struct weaver weaver;
    struct walk_frame *frames;
    struct frame_place *places; /* NULL unless they were asked for */
    bool has_all_code;          /* so a thread that runs outside it has called a bad address */
};

/* The target must not move. Its arguments are those of images_init. */
void target_init(struct target *target, const struct system *system,
                 const struct namer_listener *listener);

/* Gives its stacks places from now on, which makes walks a little slower. */
void target_keep_places(struct target *target);

/* Gives its stacks the frames of Python, Java and the like. It comes before any notice. */
static inline void target_read_runtimes(struct target *target)
{
    target->images.reads_runtimes = true;
}

/* Accepts a zeroed one. */
void target_deinit(struct target *target);

/* The result's frames last until the next call. */
struct sampled_stack target_unwind(struct target *target, struct thread *thread,
                                   struct capture *capture);

/* If the stack is cut, says why the rest was not read, for one who learns that only afterwards. */
void sampled_stack_explain_cut(struct sampled_stack *stack, enum ending ending);

/* The frame for a running address, with no walk. */
struct walk_frame target_lone_frame(const struct process *process, uint64_t pc);
