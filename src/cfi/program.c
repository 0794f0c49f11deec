#include "cfi/program.h"

#include <dwarf.h>

#include "base/macros.h"

enum { HIGH_BITS = 0xc0, LOW_BITS = 0x3f };

/* Operations of aarch64 that dwarf.h lacks. */
enum { SET_RA_STATE = 0x2b, NEGATE_RA_STATE_WITH_PC = 0x2c };

static void fail(struct cfi_program *program, enum cfi_status status)
{
    if (program->status == CFI_OK)
        program->status = status;
}

static uint8_t read_register(struct cfi_program *program)
{
    uint64_t number = cursor_uleb(&program->instructions);
    if (number >= REGISTER_LIMIT)
        fail(program, CFI_TOO_LARGE);
    return number;
}

static int64_t read_factored(struct cfi_program *program, bool is_signed)
{
    uint64_t factor = program->fde->cie.data_alignment;
    return (int64_t)(cursor_leb(&program->instructions, is_signed) * factor);
}

static bool accept(struct cursor *code, uint8_t operation)
{
    return cursor_left(code) && *code->at == operation && cursor_take(code, 1);
}

/* Recognizes `register + offset` and `[register + offset] + addend`, which is nearly every
 * expression in use. A rule says those without an interpreter. */
static bool simplify(struct cursor code, bool is_address, struct rule *rule)
{
    uint8_t first = cursor_u8(&code);
    if (first < DW_OP_breg0 || first > DW_OP_breg31)
        return false;
    *rule = rule_sum(first - DW_OP_breg0, cursor_sleb(&code));
    if (is_address || accept(&code, DW_OP_deref))
        rule->kind = RULE_LOAD;
    if (!is_address && rule->kind == RULE_LOAD && accept(&code, DW_OP_plus_uconst)) {
        uint64_t addend = cursor_uleb(&code);
        if (addend > INT32_MAX)
            return false;
        rule->addend = addend;
    }
    return !code.failed && !cursor_left(&code);
}

static struct rule read_expression(struct cfi_program *program, bool is_address)
{
    struct cursor code = cursor_split(&program->instructions, cursor_uleb(&program->instructions));
    struct rule rule;
    if (simplify(code, is_address, &rule))
        return rule;
    return (struct rule){.kind = is_address ? RULE_LOAD_EXPRESSION : RULE_EXPRESSION,
                         .expression = code.at,
                         .expression_size = cursor_left(&code)};
}

static bool is_signing_column(const struct cfi_program *program, uint8_t column)
{
    return column && column == program->fde->section->arch->signing_column;
}

/* Any state that is not plainly zero counts as signed: stripping an address does no harm. */
static bool may_be_signed(const struct rule *state)
{
    if (state->kind == RULE_EXPRESSION)
        return state->expression_size != 1 || *state->expression != DW_OP_lit0;
    return state->kind != RULE_SAME && state->kind != RULE_UNDEFINED;
}

static void set_rule(struct cfi_program *program, uint8_t column, struct rule rule)
{
    if (is_signing_column(program, column)) {
        program->row.is_return_signed = may_be_signed(&rule);
        program->has_rare_signing |= rule.kind != RULE_SAME && rule.kind != RULE_UNDEFINED;
    } else if (!row_set_rule(&program->row, column, rule)) {
        fail(program, CFI_TOO_LARGE);
    }
}

static void restore_rule(struct cfi_program *program, uint8_t column)
{
    if (is_signing_column(program, column))
        program->row.is_return_signed = program->initial.is_return_signed;
    else
        set_rule(program, column, row_rule(&program->initial, column));
}

static void remember_state(struct cfi_program *program)
{
    const struct row *row = &program->row;
    if (program->state_count == CFI_MAX_REMEMBERED_STATES ||
        program->remembered_count + row->rule_count > CFI_MAX_REMEMBERED_RULES) {
        fail(program, CFI_TOO_LARGE);
        return;
    }
    program->states[program->state_count++] =
        (struct cfi_state){row->cfa, program->cfa_sum, row->rule_count, row->is_return_signed};
    memcpy(&program->remembered[program->remembered_count], row->rules,
           row->rule_count * sizeof *row->rules);
    program->remembered_count += row->rule_count;
}

static void restore_state(struct cfi_program *program)
{
    struct row *row = &program->row;
    if (!program->state_count) {
        fail(program, CFI_BAD_STATE);
        return;
    }
    const struct cfi_state *state = &program->states[--program->state_count];
    program->cfa_sum = state->cfa_sum;
    program->remembered_count -= state->rule_count;
    row->cfa = state->cfa;
    row->is_return_signed = state->is_return_signed;
    row->rule_count = state->rule_count;
    memcpy(row->rules, &program->remembered[program->remembered_count],
           row->rule_count * sizeof *row->rules);
}

/* The operations that change the rule of the register that they name first. */
static bool run_register_operation(struct cfi_program *program, uint8_t operation)
{
    struct cursor before = program->instructions;
    uint64_t column = cursor_uleb(&program->instructions);
    struct rule rule;
    switch (operation) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule = rule_load(BASE_CFA, read_factored(program, operation != DW_CFA_offset_extended), 0);
        break;
    case DW_CFA_GNU_negative_offset_extended:
        rule = rule_load(BASE_CFA, (int64_t)(0 - (uint64_t)read_factored(program, false)), 0);
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule = rule_sum(BASE_CFA, read_factored(program, operation != DW_CFA_val_offset));
        break;
    case DW_CFA_undefined:
        rule = (struct rule){.kind = RULE_UNDEFINED};
        break;
    case DW_CFA_same_value:
        rule = (struct rule){.kind = RULE_SAME};
        break;
    case DW_CFA_register:
        rule = rule_sum(read_register(program), 0);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        rule = read_expression(program, operation == DW_CFA_expression);
        break;
    default:
        program->instructions = before;
        return false;
    }
    if (column >= REGISTER_LIMIT)
        fail(program, CFI_TOO_LARGE);
    else
        set_rule(program, column, rule);
    return true;
}

/* DWARF lets a lone register or offset change only a CFA that is a sum. Hand-written code also uses
 * them after an expression, and means what libgcc does: a register brings the last sum back, and an
 * offset waits for that. */
static bool run_cfa_operation(struct cfi_program *program, uint8_t operation)
{
    struct rule *sum = &program->cfa_sum;
    bool is_sum = program->row.cfa.kind == RULE_SUM;
    switch (operation) {
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        sum->base = read_register(program);
        sum->offset = operation == DW_CFA_def_cfa ? (int64_t)cursor_uleb(&program->instructions)
                                                  : read_factored(program, true);
        is_sum = true;
        break;
    case DW_CFA_def_cfa_register:
        sum->base = read_register(program);
        is_sum = true;
        break;
    case DW_CFA_def_cfa_offset:
        sum->offset = (int64_t)cursor_uleb(&program->instructions);
        break;
    case DW_CFA_def_cfa_offset_sf:
        sum->offset = read_factored(program, true);
        break;
    case DW_CFA_def_cfa_expression:
        program->row.cfa = read_expression(program, false);
        return true;
    default:
        return false;
    }
    if (is_sum)
        program->row.cfa = *sum;
    return true;
}

/* Other machines give these codes other meanings. */
static bool run_signing_operation(struct cfi_program *program, uint8_t operation)
{
    bool *is_signed = &program->row.is_return_signed;
    if (!program->fde->section->arch->signing_column)
        return false;
    switch (operation) {
    case DW_CFA_AARCH64_negate_ra_state:
    case NEGATE_RA_STATE_WITH_PC:
        *is_signed = !*is_signed;
        break;
    case SET_RA_STATE:
        *is_signed = cursor_uleb(&program->instructions) != 0;
        cursor_sleb(&program->instructions); /* where the signing instruction is */
        break;
    default:
        return false;
    }
    program->has_rare_signing |= operation != DW_CFA_AARCH64_negate_ra_state;
    return true;
}

/* Runs one operation, and returns the address from which the next one applies. */
static uint64_t run_operation(struct cfi_program *program, uint64_t address)
{
    const struct fde *fde = program->fde;
    struct cursor *code = &program->instructions;
    uint8_t byte = cursor_u8(code), operand = byte & LOW_BITS;
    switch (byte & HIGH_BITS ? byte & HIGH_BITS : byte) {
    case DW_CFA_advance_loc:
        return address + operand * fde->cie.code_alignment;
    case DW_CFA_advance_loc1:
        return address + cursor_u8(code) * fde->cie.code_alignment;
    case DW_CFA_advance_loc2:
        return address + cursor_u16(code) * fde->cie.code_alignment;
    case DW_CFA_advance_loc4:
        return address + cursor_u32(code) * fde->cie.code_alignment;
    case DW_CFA_MIPS_advance_loc8:
        return address + cursor_u64(code) * fde->cie.code_alignment;
    case DW_CFA_set_loc:
        program->has_set_location = true;
        cursor_take(code, fde->cie.segment_size);
        return cfi_read_pointer(fde->section, code, fde->cie.address_encoding, fde->start);
    case DW_CFA_offset:
        set_rule(program, operand, rule_load(BASE_CFA, read_factored(program, false), 0));
        break;
    case DW_CFA_restore:
        restore_rule(program, operand);
        break;
    case DW_CFA_restore_extended:
        restore_rule(program, read_register(program));
        break;
    case DW_CFA_remember_state:
        remember_state(program);
        break;
    case DW_CFA_restore_state:
        restore_state(program);
        break;
    case DW_CFA_GNU_args_size:
        program->args_size = cursor_uleb(code);
        break;
    case DW_CFA_nop:
        break;
    default:
        if (!run_cfa_operation(program, byte) && !run_signing_operation(program, byte) &&
            !run_register_operation(program, byte))
            fail(program, CFI_BAD_OPERATION);
    }
    return address;
}

/* Runs operations until one moves on from the address. Returns where to; the FDE's end at last. */
static uint64_t run_until_advance(struct cfi_program *program, uint64_t address)
{
    while (program->status == CFI_OK && cursor_left(&program->instructions)) {
        uint64_t next = run_operation(program, address);
        if (program->instructions.failed)
            fail(program, CFI_TRUNCATED);
        if (next < address)
            fail(program, CFI_BAD_OPERATION);
        if (next != address)
            return MIN(next, program->fde->end);
    }
    return program->fde->end;
}

void cfi_program_init(struct cfi_program *program, const struct fde *fde)
{
    struct row *row = &program->row;
    row->start = row->end = fde->start;
    row->cfa = (struct rule){.kind = RULE_UNDEFINED};
    row->return_column = fde->cie.return_column;
    row->is_signal_frame = fde->cie.is_signal_frame;
    row->is_return_signed = program->initial.is_return_signed = false;
    row->rule_count = program->initial.rule_count = 0;
    program->args_size = 0;
    program->has_set_location = program->has_rare_signing = false;
    program->fde = fde;
    program->status = CFI_OK;
    program->cfa_sum = rule_sum(fde->section->arch->sp, 0);
    program->state_count = program->remembered_count = 0;

    program->instructions = fde->cie.instructions;
    while (program->status == CFI_OK && cursor_left(&program->instructions))
        run_until_advance(program, fde->start);
    row_copy(&program->initial, row);
    program->instructions = fde->instructions;
}

enum cfi_status cfi_program_next(struct cfi_program *program)
{
    struct row *row = &program->row;
    if (row->end == program->fde->end)
        fail(program, CFI_NONE);
    row->start = row->end;
    row->end = run_until_advance(program, row->start);
    return program->status;
}

enum cfi_status cfi_program_find(struct cfi_program *program, const struct fde *fde,
                                 uint64_t link_address)
{
    if (link_address < fde->start)
        return CFI_NONE;
    cfi_program_init(program, fde);
    enum cfi_status status;
    do
        status = cfi_program_next(program);
    while (status == CFI_OK && program->row.end <= link_address);
    return status;
}

enum cfi_status cfi_fde_row(const struct fde *fde, uint64_t link_address, struct row *row)
{
    struct cfi_program program;
    enum cfi_status status = cfi_program_find(&program, fde, link_address);
    if (status == CFI_OK)
        row_copy(row, &program.row);
    return status;
}
