/* Chooses the bytes that patches overwrite.
 *
 * A detour replaces some instructions with a jump to a copy of them. Each function's entry gets one
 * that counts. So that a loop to the entry is not counted, its jump gets one too, whose copy goes
 * to the entry's copy. */
#pragma once

#include "arch/rewriter.h"
#include "trace/patch/entries.h"

enum detour_kind {
    DETOUR_JUMP,
    DETOUR_SHORT,   /* a short jump to an island, where there is room for the jump */
    DETOUR_OVERLAP, /* a jump whose distance is whatever bytes come next */
    DETOUR_PENDING, /* too small for a jump; once the layout is done, it is left as it is */
};

struct detour {
    uint64_t start, end; /* of the instructions that move */
    uint64_t island;
    struct entry *entry; /* the function that it counts, or that it loops to; or NULL */
    uint8_t room;        /* the bytes that it may overwrite */
    uint8_t kind;        /* enum detour_kind */
};

struct layout {
    struct survey *survey;
    const struct rewriter *rewriter;
    VECTOR(struct detour) detours; /* first those of entries, by address */
    struct map by_start;
    struct map loops; /* from the address of a jump that is no call to its entry's detour */
};

/* Sets the omission of each function that it finds no way for. */
void layout_init(struct layout *layout, struct survey *survey, struct entries *entries);
void layout_deinit(struct layout *layout);

/* Decodes the instruction at an address of the code. */
struct original layout_decode(const struct layout *layout, uint64_t address,
                              struct instruction *instruction);

static inline bool detour_counts(const struct detour *detour)
{
    return detour->entry && detour->entry->start == detour->start && !detour->entry->omission;
}

/* Turns a layout into the plan that agents apply: see channel/patch_plan.h. */

/* Appends to an empty buffer. */
void patch_write_plan(const struct layout *layout, struct buffer *plan);
