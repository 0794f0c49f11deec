/* Finds an instruction's line in a code object's co_linetable. Instructions are counted in code
 * units of two bytes. The result is 0 for one that has no line. */
#pragma once

#include "runtime/reader/peek.h"

struct python_line_table {
    uint64_t address, size;
    int32_t first_line;
};

/* For the table of 3.10, which has pairs of bytes. */
uint32_t python_line_by_pairs(struct peek *peek, struct python_line_table table, uint64_t unit);

/* For that of 3.11 and later, which has columns too. */
uint32_t python_line_by_locations(struct peek *peek, struct python_line_table table, uint64_t unit);
