/* Divides the text into regions: the functions of function.h, and the padding between them. */
#pragma once

#include "base/map.h"
#include "infer/sweep.h"

enum region_kind {
    REGION_PADDING,
    REGION_STUBS, /* the linker's, each of which is entered like a function */
    REGION_FDE,
    REGION_SYMBOL, /* as much of one as no FDE covers */
    REGION_SWEPT,
    REGION_NEAR_DATA, /* swept, and touches data, so it may be data that happens to decode */
    REGION_DATA,      /* swept, and does not look like code */
};

struct region {
    struct range range;
    enum region_kind kind;
    bool is_declared; /* an FDE, a symbol or a call says that something starts here */
    uint32_t gap;     /* for one that was swept, an index into `gaps` */
};

static inline bool region_is_guessed(const struct region *region)
{
    return region->kind >= REGION_SWEPT;
}

/* Zeroed but for the code, it is ready. A look-up sweeps the gap that it falls into, once; threads
 * may share the regions only after every address has been looked up. */
struct regions {
    const struct code *code;
    struct map gap_indices; /* by start */
    VECTOR(struct pieces) gaps;
};

/* False outside the text. */
bool regions_find(struct regions *regions, uint64_t address, struct region *region);

/* Those that the sweep found around a guessed region. */
static inline const struct map *regions_dead_ends(const struct regions *regions,
                                                  const struct region *region)
{
    return &regions->gaps.items[region->gap].dead_ends;
}

void regions_deinit(struct regions *regions);
