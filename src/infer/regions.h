/* Divides the text into regions: the functions of function.h, and the padding between them. */
#pragma once

#include "base/map.h"
#include "infer/sweep.h"

enum region_kind {
    REGION_PADDING,
    REGION_STUBS, /* the linker's, each of which is entered like a function */
    REGION_FDE,
    REGION_SYMBOL, /* as much of one as no FDE covers */
    REGION_GAP,    /* all that lies between the kinds above; only from regions_find_unswept */
    REGION_SWEPT,
    REGION_NEAR_DATA, /* swept, and touches data, so it may be data that happens to decode */
    REGION_DATA,      /* swept, and does not look like code */
};

struct region {
    struct range range;
    enum region_kind kind;
    bool is_declared; /* an FDE, a symbol or a call says that something starts here */
    uint32_t chunk;   /* for one that was swept, an index into `chunks` */
    bool is_compact;  /* as in struct pieces */
};

static inline bool region_is_guessed(const struct region *region)
{
    return region->kind >= REGION_SWEPT;
}

/* Zeroed but for the code, it is ready. A look-up sweeps the chunk that it falls into, once;
 * threads may share the regions only after every address has been looked up. */
struct regions {
    const struct code *code;
    bool is_local; /* a large gap is many chunks, not one: for those who need little of it */
    struct map boundaries;    /* of chunks, by stretch */
    struct map chunk_indices; /* by start */
    VECTOR(struct pieces) chunks;
    struct pointers pointers;
};

/* False outside the text. */
bool regions_find(struct regions *regions, uint64_t address, struct region *region);

/* The same without a sweep. In place of a swept region or padding, it gives the whole gap as
 * REGION_GAP. */
bool regions_find_unswept(const struct code *code, uint64_t address, struct region *region);

/* Whether a region is a gap that is swept bit by bit. */
bool regions_divide(const struct regions *regions, const struct region *region);

/* Those that the sweep found around a guessed region. */
static inline const struct map *regions_noreturn_calls(const struct regions *regions,
                                                       const struct region *region)
{
    return &regions->chunks.items[region->chunk].noreturn_calls;
}

void regions_deinit(struct regions *regions);
