/* The places in the text whose addresses are taken. They show where routines start that are called
 * only through pointers. */
#pragma once

#include "infer/code.h"

struct pointer {
    uint64_t target;
    uint64_t source; /* the instruction that takes the address, or 0 if it is in data */
};

/* Zeroed but for the first two members, it is ready. It reads nothing until it is asked. */
struct pointers {
    const struct code *code;
    struct range sources; /* the only code that is read; if empty, the whole file is */
    bool is_read;
    VECTOR(struct pointer) list; /* by target */
};

/* Whether a file is small enough to be read as a whole for the sake of one answer. */
bool pointers_afford_file(const struct code *code);

/* Whether the address of a place in a function is taken by something else than the function's own
 * code. Data counts only if `counts_data`: it also holds the labels that a function jumps to. */
bool pointers_lead_to(struct pointers *pointers, uint64_t address, struct range function,
                      bool counts_data);

void pointers_deinit(struct pointers *pointers);
