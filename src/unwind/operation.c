#include "unwind/operation.h"

/* A size in bytes, negative if signed; or one of these. */
enum { NO_OPERAND = 0, ULEB = 16, SLEB = -16 };

static const struct spelling {
    const char *name; /* "" for a constant */
    int8_t operand;
} spellings[256] = {
    [DW_OP_const1u] = {"", 1},   [DW_OP_const1s] = {"", -1},
    [DW_OP_const2u] = {"", 2},   [DW_OP_const2s] = {"", -2},
    [DW_OP_const4u] = {"", 4},   [DW_OP_const4s] = {"", -4},
    [DW_OP_const8u] = {"", 8},   [DW_OP_const8s] = {"", -8},
    [DW_OP_constu] = {"", ULEB}, [DW_OP_consts] = {"", SLEB},
    [DW_OP_addr] = {"addr", 8},  [DW_OP_nop] = {"nop"},
    [DW_OP_deref] = {"deref"},   [DW_OP_deref_size] = {"deref", 1},
    [DW_OP_dup] = {"dup"},       [DW_OP_drop] = {"drop"},
    [DW_OP_over] = {"over"},     [DW_OP_pick] = {"pick", 1},
    [DW_OP_swap] = {"swap"},     [DW_OP_rot] = {"rot"},
    [DW_OP_abs] = {"abs"},       [DW_OP_neg] = {"neg"},
    [DW_OP_not] = {"not"},       [DW_OP_plus_uconst] = {"plus", ULEB},
    [DW_OP_plus] = {"plus"},     [DW_OP_minus] = {"minus"},
    [DW_OP_mul] = {"mul"},       [DW_OP_div] = {"div"},
    [DW_OP_mod] = {"mod"},       [DW_OP_and] = {"and"},
    [DW_OP_or] = {"or"},         [DW_OP_xor] = {"xor"},
    [DW_OP_shl] = {"shl"},       [DW_OP_shr] = {"shr"},
    [DW_OP_shra] = {"shra"},     [DW_OP_eq] = {"eq"},
    [DW_OP_ne] = {"ne"},         [DW_OP_lt] = {"lt"},
    [DW_OP_le] = {"le"},         [DW_OP_gt] = {"gt"},
    [DW_OP_ge] = {"ge"},         [DW_OP_skip] = {"skip", -2},
    [DW_OP_bra] = {"bra", -2},
};

static int64_t read_operand(struct cursor *code, int form)
{
    if (form == ULEB || form == SLEB)
        return (int64_t)cursor_leb(code, form == SLEB);
    if (form == NO_OPERAND)
        return 0;
    return form < 0 ? cursor_signed(code, -form) : (int64_t)cursor_unsigned(code, form);
}

static struct operation read_register(struct cursor *code, uint64_t number, int form)
{
    return (struct operation){
        .code = DW_OP_bregx, .register_number = number, .operand = read_operand(code, form)};
}

struct operation operation_read(struct cursor *code)
{
    uint8_t byte = cursor_u8(code);
    switch (byte) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return (struct operation){.code = DW_OP_consts, .operand = byte - DW_OP_lit0};
    case DW_OP_reg0 ... DW_OP_reg31:
        return read_register(code, byte - DW_OP_reg0, NO_OPERAND);
    case DW_OP_regx:
        return read_register(code, cursor_uleb(code), NO_OPERAND);
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(code, byte - DW_OP_breg0, SLEB);
    case DW_OP_bregx:
        return read_register(code, cursor_uleb(code), SLEB);
    default:
        break;
    }
    const struct spelling *spelling = &spellings[byte];
    if (!spelling->name)
        cursor_fail(code);
    return (struct operation){
        .code = spelling->name && !*spelling->name ? DW_OP_consts : byte,
        .name = spelling->name,
        .has_operand = spelling->operand != NO_OPERAND,
        .operand = read_operand(code, spelling->operand),
    };
}
