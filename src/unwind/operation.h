/* Decodes the operations of a DWARF expression: those that call frame information may use. */
#pragma once

#include <dwarf.h>

#include "base/cursor.h"

/* Every spelling of a constant comes out as DW_OP_consts, and of a register as DW_OP_bregx. */
struct operation {
    uint8_t code;
    bool has_operand;
    const char *name;
    uint64_t register_number;
    int64_t operand;
};

/* An unknown operation fails the cursor. */
struct operation operation_read(struct cursor *code);
