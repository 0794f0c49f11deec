#include "runtime/v8/rows.h"

#include <dwarf.h>

#include "arch/decoder.h"
#include "base/macros.h"

enum { LONGEST_PROLOGUE = 64, CODE_RANGE_BITS = 29 };

#define PUT(buffer, ...)                                                                           \
    buffer_bytes(buffer, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

/* Whether the frame is built: it has just its fixed slots, of which the first is an object and the
 * last is one outside the range of generated code. Else the frame pointer is still the caller's,
 * and the stack pointer is at a return address. */
static void put_is_built(struct buffer *out, const struct arch *arch, uint8_t fixed_size)
{
    uint8_t fp = DW_OP_breg0 + arch->fp, sp = DW_OP_breg0 + arch->sp;
    PUT(out, fp, 0, sp, fixed_size, DW_OP_eq);
    PUT(out, sp, fixed_size - ARCH_WORD_SIZE, DW_OP_deref, DW_OP_lit1, DW_OP_and, DW_OP_and);
    PUT(out, sp, 0, DW_OP_deref, DW_OP_lit7, DW_OP_and, DW_OP_lit1, DW_OP_eq, DW_OP_and);
    PUT(out, sp, 0, DW_OP_deref, DW_OP_bregx, arch->pc, 0, DW_OP_minus, DW_OP_abs);
    PUT(out, DW_OP_lit0 + CODE_RANGE_BITS, DW_OP_shr, DW_OP_lit0, DW_OP_ne, DW_OP_and);
}

static struct rule rule_of(const struct buffer *expression)
{
    return (struct rule){RULE_EXPRESSION, .expression_size = expression->size,
                         .expression = expression->bytes};
}

/* The builder may call into V8 before it has built the frame, to optimize the function, and also
 * after, to serve an interrupt. Both times it is to return to the same address. */
void v8_rows_init(struct v8_rows *rows, const struct arch *arch, const struct v8_layout *layout)
{
    uint8_t fixed_size = layout->version.feedback_vector;
    *rows = (struct v8_rows){arch, *arch->entry_row};
    put_is_built(&rows->cfa, arch, fixed_size);
    PUT(&rows->cfa, DW_OP_const1u, fixed_size + ARCH_WORD_SIZE, DW_OP_mul);
    PUT(&rows->cfa, DW_OP_breg0 + arch->sp, ARCH_WORD_SIZE, DW_OP_plus);
    PUT(&rows->saved_fp, DW_OP_breg0 + arch->fp, 0);
    put_is_built(&rows->saved_fp, arch, fixed_size);
    PUT(&rows->saved_fp, DW_OP_lit0, DW_OP_eq, DW_OP_bra, 1, 0, DW_OP_deref);
    rows->under_builder.cfa = rule_of(&rows->cfa);
    row_set_rule(&rows->under_builder, arch->fp, rule_of(&rows->saved_fp));
}

void v8_rows_deinit(struct v8_rows *rows)
{
    buffer_deinit(&rows->cfa);
    buffer_deinit(&rows->saved_fp);
}

/* The first instruction that is out of the ordinary. */
struct event {
    enum { NOTHING, CALLS, SETS_FP, LEAVES, UNKNOWN } kind;
    uint64_t end;
};

static bool sets_fp(const struct arch *arch, const struct instruction *instruction,
                    const struct effect *effects)
{
    for (size_t i = 0; i < instruction->effect_count; i++)
        if ((effects[i].kind == EFFECT_SET || effects[i].kind == EFFECT_LOAD) &&
            effects[i].reg == arch->fp)
            return true;
    return false;
}

/* Passes over conditional jumps. */
static struct event look_ahead(const struct arch *arch, const struct v8_heap *heap,
                               const struct v8_code *code, uint64_t address, bool heeds_fp)
{
    const struct decoder *decoder = decoder_for(arch);
    uint8_t bytes[2 * LONGEST_PROLOGUE];
    size_t size = MIN(code->start + code->size - address, sizeof bytes);
    if (!decoder || !peek_bytes(heap->peek, address, bytes, size))
        return (struct event){UNKNOWN};
    for (size_t at = 0; at < MIN(size, LONGEST_PROLOGUE);) {
        struct instruction instruction;
        struct effect effects[INSTRUCTION_MAX_EFFECTS];
        decoder->decode(bytes + at, size - at, address + at, &instruction, effects);
        at += instruction.size;
        if (instruction.control == CONTROL_CALL)
            return (struct event){CALLS, address + at};
        if (heeds_fp && sets_fp(arch, &instruction, effects))
            return (struct event){SETS_FP, address + at};
        if (instruction_jumps_directly(&instruction) && !instruction_continues(&instruction) &&
            instruction.target - code->start < code->size && instruction.target <= address)
            break; /* a loop, which no prologue or epilogue has */
        if (!instruction_continues(&instruction))
            return (struct event){LEAVES};
    }
    return (struct event){NOTHING};
}

uint64_t v8_frame_builder_return(const struct arch *arch, const struct v8_heap *heap,
                                 const struct v8_code *code)
{
    return look_ahead(arch, heap, code, code->start, false).end;
}

/* Whether optimized code is past its prologue, and not in the short way from where it restores the
 * frame pointer to its return. Code that is entered in a loop has a call in place of a prologue. */
static bool is_in_body(const struct arch *arch, const struct v8_heap *heap,
                       const struct v8_code *code, uint64_t address)
{
    if (address - code->start < LONGEST_PROLOGUE) {
        uint64_t body = look_ahead(arch, heap, code, code->start, true).end;
        if (!body || address < body)
            return false;
    }
    return look_ahead(arch, heap, code, address, true).kind < LEAVES;
}

static bool answer_with(const struct row *row, enum row_origin origin, struct row_answer *answer)
{
    row_copy(&answer->row, row);
    answer->verdict = WALK_ONWARD;
    answer->origin = origin;
    return true;
}

bool v8_rows_find(const struct v8_rows *rows, const struct v8_heap *heap,
                  const struct v8_code *code, struct code_address address,
                  struct row_answer *answer)
{
    const struct arch *arch = rows->arch;
    uint64_t inside = code_address_inside(address);
    if (code->tier < V8_BASELINE ||
        (code->tier > V8_BASELINE && !address.is_return && !is_in_body(arch, heap, code, inside)))
        return false;
    if (code->tier == V8_BASELINE && inside - code->start < LONGEST_PROLOGUE) {
        uint64_t built = v8_frame_builder_return(arch, heap, code);
        if (!built || (inside < built && arch_has_link_register(arch) && !address.is_return))
            return false;
        /* With a link register, the code saves that and the frame pointer before the call. */
        if (inside < built && !arch_has_link_register(arch))
            return answer_with(address.is_return ? &rows->under_builder : arch->entry_row,
                               ROW_INFERRED, answer);
    }
    return answer_with(arch->frame_pointer_row, ROW_FROM_FRAME_POINTER, answer);
}
