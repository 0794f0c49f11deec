/* Wrong rows can lead a walk to a root: by a stale return address, an outer frame pointer or a
 * zero. This holds walked stacks against the machine code. docs/internals/stack-checks.md gives the
 * rules.
 */
#pragma once

#include "target/images.h"

enum { VETTING_STEP_BITS = 14, VETTING_MEETING_BITS = 13 };

struct vetting {
    const struct images *images;
    struct rule_cache *cache; /* which forgets the rows that an audit corrects */
    uint64_t *steps;          /* the hashes of some recent steps, each with what is known of it */
    struct map grants;        /* what is left of each image's */
    int64_t credit;           /* the bytes of code that audits may yet read without a suspicion */
    uint32_t stack_count;
    uint8_t meetings[1 << VETTING_MEETING_BITS]; /* with each call of late, by its hash */

    /* The outer frames of the latest stack, as far as their steps need no further look. */
    VECTOR(struct walk_frame) passed;
};

void vetting_init(struct vetting *vetting, const struct images *images, struct rule_cache *cache);

/* Accepts a zeroed one. */
void vetting_deinit(struct vetting *vetting);

/* Checks each step, and audits the functions that are due. Returns false if that has corrected a
 * row, so that the walk must be repeated. Otherwise `*sound_count` frames from the leaf stand. */
bool vetting_check(struct vetting *vetting, const struct stack *stack, size_t *sound_count);

/* Audits frames that are under suspicion, and returns whether it has corrected a row. */
bool vetting_correct_a_row(struct vetting *vetting, const struct walk_frame *frames, size_t count);

/* Whether the code bears out the row that leads from the frame to its caller. */
bool vetting_confirms(const struct vetting *vetting, const struct walk_frame *frame);
