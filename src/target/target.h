/* The processes being looked at, with their threads and their code. It follows them by notices, and
 * turns a capture into a stack: walks it, has doubtful unwind information checked, keeps only the
 * frames that can be trusted, and says why the rest is missing. */
#pragma once

#include "target/generated_code.h"
#include "target/vetting.h"

enum { TARGET_MAX_FRAMES = 65536 };

struct target {
    struct images images;
    struct tasks tasks;
    struct rule_cache *cache;
    struct vetting vetting;
    struct generated_code generated;
    struct walk_frame *frames;
    struct frame_place *places; /* NULL unless they were asked for */
    bool has_all_code;          /* so a thread that runs outside it has called a bad address */
};

/* The target must not move. Its arguments are those of images_init. */
void target_init(struct target *target, const struct system *system,
                 const struct namer_listener *listener);

/* Gives its stacks places from now on, which makes walks a little slower. */
void target_keep_places(struct target *target);

/* Accepts a zeroed one. */
void target_deinit(struct target *target);

struct sampled_stack {
    const struct walk_frame *frames; /* the leaf first, the kernel's included; at least one */
    size_t count;
    enum ending ending;
    bool is_cut;    /* more of the thread's memory would have taken the walk further */
    bool would_fit; /* it is cut by a page that the kernel could not copy, not by its size */
    const struct frame_place *places; /* of the same frames, or NULL */
    uint64_t last_sp;                 /* in the outermost frame */
};

/* The result's frames last until the next call. */
struct sampled_stack target_unwind(struct target *target, const struct thread *thread,
                                   struct capture *capture);

/* If the stack is cut, says why the rest was not read, for one who learns that only afterwards. */
void sampled_stack_explain_cut(struct sampled_stack *stack, enum ending ending);

/* The frame for a running address, with no walk. */
struct walk_frame target_lone_frame(const struct process *process, uint64_t pc);
