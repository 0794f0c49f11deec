/* What rows would take as SFrame version 3, and how many of them it cannot say. */
#pragma once

#include "arch/arch.h"

enum { SFRAME_HEADER_SIZE = 28 };

/* Set `arch` and zero the rest. */
struct sframe_estimate {
    const struct arch *arch;
    size_t size;           /* of the finished functions, without the header */
    size_t unsayable_rows; /* their CFA, return address or frame pointer has no form in SFrame */

    struct sframe_tally {
        uint64_t start, end;
        size_t rows, plain_size, flexible_size;
        bool needs_flexible;
        struct rule last[3];
        bool was_signed;
    } function;
};

void sframe_estimate_add(struct sframe_estimate *estimate, const struct row *row);

/* Call it after each function's last row. */
void sframe_estimate_end_function(struct sframe_estimate *estimate);
