/* Walks a stack from its leaf to its root. No allocation, no locks, no I/O of its own. */
#pragma once

#include "unwind/rule_cache.h"

/* Executable memory, and the image of code that it shows. */
struct code_region {
    uint64_t start, end;
    uint64_t load_bias; /* a running address less its link-time one */
    uint32_t image;     /* as in a rule_query; a number is never given to other code */
};

struct walker {
    const struct arch *arch;
    struct rule_cache *cache;
    struct row_source source;
    const struct code_region *regions; /* by address, without overlaps */
    size_t region_count;
    /* If not NULL, is asked with the source's context about an address in none of the regions. Its
     * answer, which may be NULL, need only last until it is next asked. */
    const struct code_region *(*find_region)(void *context, uint64_t address);
    /* If not NULL, is asked likewise about an interrupted instruction that is in no code. True
     * means that nothing can run there, so that a call through a bad pointer has led to it. The
     * walk then has a frame for it, with image 0 and the running address, and goes on to the
     * caller. It ends there with WALK_NO_CODE if there is no sign of a call. */
    bool (*is_bad_address)(void *context, uint64_t address);
};

struct walk_frame {
    uint64_t link_address; /* inside the instruction that is running: for a caller, its call */
    uint32_t image;
    uint32_t origin; /* enum row_origin, of the row that leads on to the caller */
};

/* Where a frame is in its process. For a caller, the address is the return address. */
struct frame_place {
    uint64_t pc, sp;
    uint64_t fp; /* whatever that register holds; 0 if it is not known */
};

struct stack {
    struct walk_frame *frames; /* the leaf first */
    size_t count, capacity;
    uint64_t last_sp;       /* in the outermost frame */
    struct frame_place end; /* where the walk ended: after a bad return address, that one */
    bool ends_at_zero;      /* at a zero return address: a root, unless the last row is wrong */
    bool has_assumed_row;   /* false only if no frame's origin is ROW_FROM_FRAME_POINTER */
    /* If not NULL, has room for `capacity` too, and gets each frame's place. */
    struct frame_place *places;
};

/* A stack as a program sees its own: running addresses, the leaf first. */
struct address_stack {
    void **addresses;
    size_t count, capacity;
    bool starts_at_return; /* the first registers are those of a frame that is in a call */
    bool is_inside_calls;  /* a caller gets an address in its call, not the return address */
    bool ends_at_zero;     /* as in a struct stack */
};

/* Fills the stack with the frames that are certain, however the walk ends. The registers must
 * include the stack pointer. If they lack the length of scalable vectors, the first of these two
 * deduces it where it can. */
enum walk_end walk(const struct walker *walker, const struct registers *registers,
                   struct memory *memory, struct stack *stack);
enum walk_end walk_addresses(const struct walker *walker, const struct registers *registers,
                             struct memory *memory, struct address_stack *stack);

/* NULL if the address is in none. */
const struct code_region *code_region_find(const struct code_region *regions, size_t count,
                                           uint64_t address);
