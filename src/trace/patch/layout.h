/* Chooses the bytes that patches overwrite.
 *
 * A detour replaces some instructions with a jump to a copy of them. Each function's entry gets one
 * that counts. So that a loop to the entry is not counted, its jump gets one too, whose copy goes
 * to the entry's copy. To time calls, each exit must be in a detour too, whose copy has a hook. */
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

/* The hooks that an instruction gets when it moves. */
enum hook_need {
    NEEDS_LANDING = 1 << 0,
    NEEDS_EXIT = 1 << 1,   /* for a direct jump, only when it is taken */
    NEEDS_TARGET = 1 << 2, /* as well: it is an indirect jump that may stay in the function */
};

struct layout {
    struct survey *survey;
    const struct rewriter *rewriter;
    VECTOR(struct detour) detours; /* first those of entries, by address */
    struct map by_start;
    struct map loops; /* from the address of a jump that is no call to its entry's detour */
    struct map needs; /* enum hook_need, by address */
};

/* Sets the omission of each function that it finds no way for. */
void layout_init(struct layout *layout, struct survey *survey, struct entries *entries);
void layout_deinit(struct layout *layout);

struct hook_place {
    uint64_t address;
    enum hook_need needs;
};

/* Moves as many of these instructions as it can; the earlier ones have the first choice. What is
 * laid out already stays as it is. */
void layout_add_hooks(struct layout *layout, const struct hook_place *places, size_t count);

/* Takes back the exit hook of an instruction. */
static inline void layout_drop_exit(struct layout *layout, uint64_t address)
{
    map_set(&layout->needs, address, map_intern(&layout->needs, address, 0) & NEEDS_LANDING);
}

/* Whether a jump takes the place of exactly one instruction. No detour then needs more, and it does
 * no harm if control comes to places that the survey has missed. */
static inline bool layout_is_one_for_one(const struct layout *layout)
{
    return layout->rewriter->jump_size == layout->survey->code->decoder->instruction_alignment;
}

/* Whether the instruction at an address runs in a trampoline. */
bool layout_moves(const struct layout *layout, uint64_t address);

/* Decodes the instruction at an address of the code. */
struct original layout_decode(const struct layout *layout, uint64_t address,
                              struct instruction *instruction);

static inline bool detour_counts(const struct detour *detour)
{
    return detour->entry && detour->entry->start == detour->start && !detour->entry->omission;
}
