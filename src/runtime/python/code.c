#include "runtime/python/code.h"

#include "base/hash.h"
#include "runtime/python/lines.h"
#include "runtime/python/objects.h"
#include "runtime/python/qualified_name.h"

enum { UNIT_SIZE = 2, REFERENCE_TAGS = 3 };

/* A position is one more than the number of the code unit, or one of these. */
static const uint64_t not_begun = 0, unknown_position = UINT64_MAX;

static bool is_3_10(const struct glimpse *glimpse)
{
    return python_layout(glimpse)->linking == PYTHON_CFRAME_PER_FRAME;
}

static uint64_t hash_string(struct glimpse *glimpse, uint64_t string, uint64_t hash)
{
    return python_array_hash(glimpse->peek, python_string(glimpse, string), hash);
}

/* The string, or 0. */
static uint64_t qualified_name_of(struct glimpse *glimpse, uint64_t code, uint64_t near)
{
    return is_3_10(glimpse)
               ? python_qualified_name(glimpse, code, near)
               : peek_u64(glimpse->peek, code + python_offsets(glimpse)->code.qualname);
}

static uint64_t line_table_of(struct glimpse *glimpse, uint64_t code)
{
    return peek_u64(glimpse->peek, code + python_offsets(glimpse)->code.linetable);
}

/* 0 if it has none. */
static uint32_t version_of(struct glimpse *glimpse, uint64_t code)
{
    uint32_t offset = python_offsets(glimpse)->code.version;
    return offset ? peek_u32(glimpse->peek, code + offset) : 0;
}

/* The next code object often gets a freed one's address, and its strings get those of the old
 * strings. So the stamp rests on what they say. A version stands in only for the table of lines,
 * since versions start anew with each interpreter. */
static uint64_t stamp_of(struct glimpse *glimpse, uint64_t code, uint64_t near)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    uint64_t version = version_of(glimpse, code);
    uint64_t stamp = hash_mix(1, version << 32 | peek_u32(peek, code + at->code.firstlineno));
    stamp = hash_mix(stamp, peek_u64(peek, code + at->object.size));
    uint64_t name = peek_u64(peek, code + at->code.name);
    stamp = hash_string(glimpse, name, stamp);
    stamp = hash_string(glimpse, peek_u64(peek, code + at->code.filename), stamp);
    if (!version)
        stamp = python_array_hash(peek, python_bytes(glimpse, line_table_of(glimpse, code)), stamp);
    uint64_t qualified = qualified_name_of(glimpse, code, near);
    return qualified && qualified != name ? hash_string(glimpse, qualified, stamp) : stamp;
}

/* Without the GIL, 3.14 gives each thread a copy of the instructions. A count precedes their list.
 */
static uint64_t first_instruction(struct glimpse *glimpse, uint64_t frame, uint64_t code)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    uint64_t copy = at->code.tlbc ? peek_u32(peek, frame + at->frame.tlbc_index) : 0;
    if (!copy)
        return code + at->code.instructions;
    return peek_u64(peek, peek_u64(peek, code + at->code.tlbc) + (1 + copy) * sizeof(uint64_t));
}

static bool find_position(struct glimpse *glimpse, uint64_t frame, struct interpreted_call *call)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    if (is_3_10(glimpse)) {
        call->position = (uint32_t)(peek_u32(peek, frame + at->frame.instruction) + 1);
        return true;
    }
    uint64_t instruction = peek_u64(peek, frame + at->frame.instruction);
    uint64_t first = first_instruction(glimpse, frame, call->function);
    call->position = (instruction + UNIT_SIZE - first) / UNIT_SIZE;
    if (call->position <= peek_u64(peek, call->function + at->object.size) + 1)
        return true;
    call->position = unknown_position;
    return at->code.tlbc; /* a frame moves to another copy in two steps */
}

bool python_identify(struct glimpse *glimpse, struct python_codes *codes, uint64_t frame,
                     uint64_t near, struct interpreted_call *call)
{
    uint64_t reference = peek_u64(glimpse->peek, frame + python_offsets(glimpse)->frame.code);
    uint64_t address = reference & ~(uint64_t)REFERENCE_TAGS;
    struct python_code *code = &codes->met[hash_mix(0, address) % COUNT_OF(codes->met)];
    if (!address || code->address != address) {
        if (!python_is_a(glimpse, address, PYTHON_CODE))
            return false;
        *code = (struct python_code){address, stamp_of(glimpse, address, near)};
    }
    call->function = address;
    call->stamp = code->stamp;
    return find_position(glimpse, frame, call);
}

static bool find_line(struct glimpse *glimpse, const struct interpreted_call *call,
                      int32_t first_line, uint32_t *line)
{
    uint64_t object = line_table_of(glimpse, call->function);
    if (!python_has_type_flag(glimpse, object, PYTHON_IS_BYTES))
        return false;
    struct python_array bytes = python_bytes(glimpse, object);
    struct python_line_table table = {bytes.address, bytes.count, first_line};
    if (call->position == not_begun)
        *line = MAX(first_line, 0);
    else if (is_3_10(glimpse))
        *line = python_line_by_pairs(glimpse->peek, table, call->position - 1);
    else if (call->position != unknown_position)
        *line = python_line_by_locations(glimpse->peek, table, call->position - 1);
    return true;
}

/* A decorator may have changed only one of the two names. The plain one is then kept, which is what
 * Python's tracebacks show. */
static void qualify(struct glimpse *glimpse, const struct interpreted_call *call, char *name)
{
    char text[RUNTIME_TEXT_SIZE];
    uint64_t qualified = qualified_name_of(glimpse, call->function, call->anchor);
    if (!qualified || !python_string_copy(glimpse, qualified, text, sizeof text))
        return;
    const char *dot = strrchr(text, '.');
    if (dot && strcmp(dot + 1, name) == 0)
        memcpy(name, text, strlen(text) + 1);
}

/* From 3.13 on, a frame of built-in code lies below some calls of __init__, to check the result.
 * Python's tracebacks leave it out too. */
static bool is_built_in(struct glimpse *glimpse, uint64_t code, int32_t first_line)
{
    return python_layout(glimpse)->linking == PYTHON_ENTRY_FRAMES && !first_line &&
           !version_of(glimpse, code);
}

bool python_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                     struct runtime_frame *frame)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    uint64_t code = call->function;
    int32_t first_line = code ? peek_i32(peek, code + at->code.firstlineno) : 0;
    if (!code || is_built_in(glimpse, code, first_line))
        return true;
    if (!python_string_copy(glimpse, peek_u64(peek, code + at->code.name), frame->function,
                            sizeof frame->function) ||
        !python_string_copy(glimpse, peek_u64(peek, code + at->code.filename), frame->file,
                            sizeof frame->file))
        return false;
    if (!*frame->function)
        strcpy(frame->function, "<unnamed>");
    qualify(glimpse, call, frame->function);
    return find_line(glimpse, call, first_line, &frame->line);
}
