#include "runtime/v8/deoptimization.h"

#include "base/memory.h"

enum { WRAPPER_SHARED = 8 };

/* Indices in the data. Some count from that of the inlinings. */
enum { TRANSLATIONS = 0, FIRST_EXIT = 1, FIRST_ENTRY = 4, ENTRY_SIZE = 3, ENTRY_TRANSLATION = 1 };

uint64_t v8_deoptimization_data(const struct v8_heap *heap, const struct v8_code *code)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t word = v8_field(heap, code->object, layout->version.code_deoptimization);
    uint64_t data = v8_as(heap, word, layout->types.protected_array);
    data = data ?: v8_as(heap, word, layout->types.trusted_array);
    data = data ?: v8_as(heap, word, layout->types.fixed_array);
    return v8_length(heap, data) ? data : 0;
}

static uint64_t as_shared(const struct v8_heap *heap, uint64_t word)
{
    uint64_t wrapper = v8_as(heap, word, heap->layout->types.shared_wrapper);
    return v8_as(heap, wrapper ? v8_field(heap, wrapper, WRAPPER_SHARED) : v8_strong(word),
                 heap->layout->types.shared);
}

uint64_t v8_outer_function(const struct v8_heap *heap, uint64_t data)
{
    return as_shared(heap, v8_element(heap, data, heap->layout->deoptimization.shared));
}

uint64_t v8_literal_function(const struct v8_heap *heap, uint64_t data, uint32_t index)
{
    uint64_t literals = v8_element(heap, data, heap->layout->deoptimization.literals);
    return as_shared(heap, v8_element(heap, literals, index));
}

uint64_t v8_first_exit(const struct v8_heap *heap, uint64_t data)
{
    return v8_element(heap, data, heap->layout->deoptimization.inlinings + FIRST_EXIT) >> 32;
}

/* The table follows the instructions. Its header has the widths of each safepoint's fields: the
 * return offset, the entry and the exit, both plus one, and some registers. */
struct v8_safepoint v8_find_safepoint(const struct v8_heap *heap, const struct v8_code *code,
                                      uint64_t return_offset)
{
    enum { HEADER_SIZE = 8, MAGLEV_HEADER_SIZE = 16, WIDEST = 7 };
    uint64_t table = code->start + code->size;
    uint64_t header = table + heap->layout->version.safepoint_count;
    uint32_t count = peek_u32(heap->peek, header), widths = peek_u32(heap->peek, header + 4);
    size_t registers = widths >> 1 & WIDEST, pc = widths >> 4 & WIDEST,
           index = widths >> 7 & WIDEST;
    bool is_maglev = code->tier == V8_MAGLEV, has_entries = widths & 1 && pc && index;
    uint64_t at = is_maglev ? table + MAGLEV_HEADER_SIZE : header + HEADER_SIZE;
    for (uint32_t i = 0; has_entries && i < MIN(count, code->size); i++) {
        uint8_t fields[3 * WIDEST];
        if (!peek_bytes(heap->peek, at, fields, pc + index + pc))
            break;
        struct cursor cursor = cursor_over(fields, sizeof fields, false);
        struct v8_safepoint point = {cursor_unsigned(&cursor, pc)};
        point.entry = (int64_t)cursor_unsigned(&cursor, index) - 1;
        if (point.return_offset == return_offset ||
            cursor_unsigned(&cursor, pc) == return_offset + 1)
            return point;
        at += pc + index + pc + is_maglev + registers;
    }
    return (struct v8_safepoint){return_offset, -1};
}

/* A translation is a list of operations. It may say that the next few are the same as those at the
 * same places in an earlier one, its basis. */
struct translation {
    const char *operand_counts;
    size_t opcode_count;
    struct cursor own, basis;
    uint64_t matches_left, basis_lag;
};

struct operation {
    uint8_t opcode;
    uint64_t operands[3]; /* the first ones */
};

static struct operation read_operation(const struct translation *translation, struct cursor *cursor)
{
    struct operation operation = {cursor_u8(cursor)};
    if (operation.opcode >= translation->opcode_count)
        return operation;
    size_t count = translation->operand_counts[operation.opcode] - '0';
    for (size_t i = 0; i < count; i++) {
        uint64_t operand = cursor_uleb(cursor);
        if (i < COUNT_OF(operation.operands))
            operation.operands[i] = operand;
    }
    return operation;
}

/* The last opcode starts a run of matches. Higher ones do too, and hold its length. */
static struct operation next_operation(struct translation *translation)
{
    if (!translation->matches_left) {
        struct operation own = read_operation(translation, &translation->own);
        if (own.opcode < translation->opcode_count - 1) {
            translation->basis_lag++;
            return own;
        }
        translation->matches_left = own.opcode < translation->opcode_count
                                        ? own.operands[0]
                                        : own.opcode - translation->opcode_count;
    }
    for (; translation->basis_lag; translation->basis_lag--)
        read_operation(translation, &translation->basis);
    translation->matches_left--;
    return read_operation(translation, &translation->basis);
}

static int32_t as_signed(uint64_t operand)
{
    int32_t size = (int32_t)(operand >> 1 & INT32_MAX);
    return operand & 1 ? -size : size;
}

/* The first operation has the distance back to the basis, and last the number of JavaScript frames.
 * Of the opcodes, two start an interpreter's frame, and the next two that of an inlined builtin. */
size_t v8_translate(const struct v8_heap *heap, uint64_t data, int64_t entry,
                    struct v8_translated_frame frames[V8_MOST_INLINED])
{
    enum { INTERPRETED_OPCODES = 2, FRAME_OPCODES = 4 };
    const char *counts = heap->layout->version.operand_counts;
    AUTO(buffer_deinit) struct buffer bytes = {0};
    if (!counts || entry < 0 || !v8_read_bytes(heap, v8_element(heap, data, TRANSLATIONS), &bytes))
        return 0;
    uint32_t index = heap->layout->deoptimization.inlinings + FIRST_ENTRY + entry * ENTRY_SIZE;
    uint64_t start = v8_element(heap, data, index + ENTRY_TRANSLATION) >> 32;
    struct cursor all = cursor_over(bytes.bytes, bytes.size, false);
    struct translation translation = {counts, strlen(counts), all, all};
    cursor_take(&translation.own, start);
    struct operation first = next_operation(&translation);
    cursor_take(&translation.basis, start - first.operands[0]);
    size_t count = 0;
    for (int32_t left = as_signed(first.operands[2]); left > 0;) {
        struct operation operation = next_operation(&translation);
        if (translation.own.failed || translation.basis.failed || count == V8_MOST_INLINED)
            return 0;
        if (operation.opcode < INTERPRETED_OPCODES)
            frames[count++] = (struct v8_translated_frame){as_signed(operation.operands[0]),
                                                           as_signed(operation.operands[1])};
        left -= operation.opcode < FRAME_OPCODES;
    }
    return count;
}
