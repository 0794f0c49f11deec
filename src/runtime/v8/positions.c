#include "runtime/v8/positions.h"

#include "base/hash.h"
#include "base/memory.h"

enum { LARGEST_BYTECODE = 16 << 20 };

/* A position is a word: a bit that marks it as outside any script, then the offset in the script
 * and the number of the inlining that it belongs to, both plus one. */
static int32_t script_offset(uint64_t position)
{
    return (int32_t)(position >> 1 & 0x3fffffff) - 1;
}

static int32_t inlining_of(uint64_t position)
{
    return (int32_t)(position >> 31 & 0xffff) - 1;
}

static uint64_t read_zigzag(struct cursor *cursor)
{
    uint64_t bits = cursor_uleb(cursor);
    return bits >> 1 ^ -(bits & 1);
}

/* Finds the position of the last entry at or before the offset, or 0. Each entry has the steps from
 * the one before it, of which the first is complemented unless a statement starts there. */
static bool look_up(const struct v8_heap *heap, uint64_t table, int64_t offset, uint64_t *found)
{
    AUTO(buffer_deinit) struct buffer bytes = {0};
    *found = 0;
    if (!v8_read_bytes(heap, table, &bytes))
        return false;
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size, false);
    uint64_t position = 0;
    for (int64_t at = -1; cursor_left(&cursor);) {
        int32_t step = (int32_t)read_zigzag(&cursor);
        at += step < 0 ? ~step : step;
        position += read_zigzag(&cursor);
        if (at > offset)
            return true;
        if (!(position & 1))
            *found = position;
    }
    return !cursor.failed;
}

int32_t v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, int32_t offset)
{
    uint64_t found;
    uint64_t table = v8_field(heap, bytecode, heap->layout->version.bytecode_positions);
    if (offset == V8_AT_ENTRY)
        return V8_FUNCTION_START;
    if (offset == V8_NO_OFFSET || !look_up(heap, table, offset, &found))
        return V8_NO_POSITION;
    return found ? script_offset(found) : V8_FUNCTION_START;
}

uint64_t v8_baseline_bytecode(const struct v8_heap *heap, const struct v8_code *code)
{
    return v8_as_bytecode(heap,
                          v8_field(heap, code->object, heap->layout->version.code_deoptimization));
}

/* With its prefix. The first four bytecodes are prefixes, which by turns make the next one's
 * operands twice and four times as wide. 0 if it is not known. */
static size_t bytecode_size(const struct buffer *sizes, struct cursor at)
{
    enum { PREFIXES = 4, WIDTHS = 3 };
    size_t count = sizes->size / WIDTHS, opcode = cursor_u8(&at), width = 0;
    if (opcode < PREFIXES) {
        width = 1 + opcode % 2;
        opcode = cursor_u8(&at);
    }
    return opcode < count && !at.failed ? !!width + sizes->bytes[width * count + opcode] : 0;
}

/* The table has the size of the prologue, and then that of each bytecode's instructions. */
int32_t v8_baseline_offset(const struct v8_heap *heap, const struct v8_code *code,
                           const struct buffer *sizes, uint64_t address)
{
    const struct v8_layout *layout = heap->layout;
    AUTO(buffer_deinit) struct buffer table = {0};
    uint64_t bytecode = v8_baseline_bytecode(heap, code);
    uint32_t length = v8_length(heap, bytecode);
    if (!v8_read_bytes(heap, v8_field(heap, code->object, layout->version.code_positions),
                       &table) ||
        !length || length > LARGEST_BYTECODE)
        return V8_NO_OFFSET;
    struct cursor steps = cursor_over(table.bytes, table.size, false);
    uint64_t end = code->start + cursor_uleb(&steps);
    if (address < end)
        return V8_AT_ENTRY;
    AUTO_FREE uint8_t *bytes = xmalloc(length);
    if (!peek_bytes(heap->peek, bytecode - 1 + layout->bytecode_start, bytes, length))
        return V8_NO_OFFSET;
    for (size_t offset = 0, size = 1; offset < length && size; offset += size) {
        end += cursor_uleb(&steps);
        if (address < end)
            return (int32_t)offset;
        size = bytecode_size(sizes, cursor_over(bytes + offset, length - offset, false));
    }
    return V8_NO_OFFSET;
}

uint64_t v8_optimized_stamp(const struct v8_heap *heap, const struct v8_code *code)
{
    uint64_t data = v8_deoptimization_data(heap, code);
    uint64_t id = v8_element(heap, data, heap->layout->deoptimization.id);
    return data ? hash_mix(hash_number(data), id) : 0;
}

static bool list_translated(const struct v8_heap *heap, uint64_t data, int64_t entry,
                            struct v8_calls *calls)
{
    struct v8_translated_frame frames[V8_MOST_INLINED];
    calls->count = 0;
    for (size_t i = v8_translate(heap, data, entry, frames); i--;) {
        uint64_t shared = v8_literal_function(heap, data, frames[i].literal);
        if (!shared)
            return false;
        uint64_t bytecode = v8_function_bytecode(heap, shared);
        calls->items[calls->count++] = (struct v8_call){
            shared, v8_bytecode_position(heap, bytecode, frames[i].bytecode_offset)};
    }
    return calls->count && calls->items[calls->count - 1].shared == v8_outer_function(heap, data);
}

/* Each inlining has the position of its call, and the callee's index among the literals. */
static bool list_inlined(const struct v8_heap *heap, uint64_t data, uint64_t position,
                         struct v8_calls *calls)
{
    enum { INLINING_SIZE = 16 };
    AUTO(buffer_deinit) struct buffer inlinings = {0};
    uint64_t outer = v8_outer_function(heap, data);
    v8_read_bytes(heap, v8_element(heap, data, heap->layout->deoptimization.inlinings), &inlinings);
    for (calls->count = 0; inlining_of(position) >= 0;) {
        struct cursor cursor = cursor_over(inlinings.bytes, inlinings.size, false);
        cursor_take(&cursor, (uint64_t)inlining_of(position) * INLINING_SIZE);
        uint64_t call = cursor_u64(&cursor);
        int32_t index = (int32_t)cursor_u32(&cursor);
        uint64_t shared = index < 0 ? outer : v8_literal_function(heap, data, index);
        if (cursor.failed || !shared || calls->count + 1 == V8_MOST_INLINED)
            return false;
        calls->items[calls->count++] = (struct v8_call){shared, script_offset(position)};
        position = call;
    }
    calls->items[calls->count++] = (struct v8_call){outer, script_offset(position)};
    return outer;
}

/* TurboFan has a position for every instruction but the exits. Maglev has none, so outside a call
 * only its outermost function is known. */
bool v8_optimized_calls(const struct v8_heap *heap, const struct v8_code *code,
                        struct code_address address, struct v8_calls *calls)
{
    uint64_t data = v8_deoptimization_data(heap, code), position = 0;
    uint64_t offset = address.link_address - code->start;
    if (address.is_return) {
        struct v8_safepoint point = v8_find_safepoint(heap, code, offset);
        if (point.entry >= 0 && heap->layout->version.operand_counts)
            return list_translated(heap, data, point.entry, calls);
        offset = point.return_offset - 1;
    }
    uint64_t table = v8_field(heap, code->object, heap->layout->version.code_positions);
    return (offset >= v8_first_exit(heap, data) ||
            look_up(heap, table, (int64_t)offset, &position)) &&
           list_inlined(heap, data, position, calls);
}
