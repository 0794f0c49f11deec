#include "runtime/php/calls.h"

#include "base/hash.h"
#include "base/macros.h"
#include "runtime/php/layout.h"
#include "runtime/reader/frame_text.h"
#include "runtime/reader/thread_search.h"

enum { GENERATORS_AT_ONCE = 128 };

struct php_call {
    struct interpreted_call call; /* its position is the line */
    struct remote_text class, name, file;
    const char *kind; /* of code outside any function */
};

/* NULL gives an empty text. */
static struct remote_text read_string(struct peek *peek, uint64_t string)
{
    if (!string)
        return (struct remote_text){0};
    if ((peek_u8(peek, string + PHP_STRING_TYPE) & PHP_TYPE_MASK) != PHP_IS_STRING)
        peek->has_failed = true;
    return (struct remote_text){string + PHP_STRING_VAL, peek_u64(peek, string + PHP_STRING_LEN)};
}

/* While an exception is handled, the place is outside the function. */
static uint32_t read_line(const struct glimpse *glimpse, uint64_t frame, uint64_t function,
                          bool is_innermost)
{
    const struct php_version *version = ((const struct php_layout *)glimpse->layout)->version;
    struct peek *peek = glimpse->peek;
    uint64_t ops = peek_u64(peek, function + version->opcodes);
    uint64_t size = (uint64_t)peek_u32(peek, function + version->last) * PHP_OP_SIZE;
    uint64_t op = is_innermost ? thread_search_register(glimpse, ops, ops + size) : 0;
    if (!op || (op - ops) % PHP_OP_SIZE)
        op = peek_u64(peek, frame + PHP_FRAME_OPLINE);
    return op - ops < size ? peek_u32(peek, op + PHP_OP_LINENO) : 0;
}

static bool add_call(struct glimpse *glimpse, uint64_t frame, bool is_innermost, bool is_running)
{
    const struct php_version *version = ((const struct php_layout *)glimpse->layout)->version;
    struct peek *peek = glimpse->peek;
    uint64_t function = peek_u64(peek, frame + PHP_FRAME_FUNC);
    uint64_t scope = peek_u64(peek, function + PHP_FUNCTION_SCOPE);
    uint8_t type = peek_u8(peek, function + PHP_FUNCTION_TYPE);
    struct php_call call = {
        .class = read_string(peek, scope ? peek_u64(peek, scope + PHP_CLASS_NAME) : 0),
        .name = read_string(peek, peek_u64(peek, function + PHP_FUNCTION_NAME)),
    };
    if (type == PHP_USER_FUNCTION || type == PHP_EVAL_CODE) {
        call.file = read_string(peek, peek_u64(peek, function + version->filename));
        call.call.position = read_line(glimpse, frame, function, is_innermost);
        if (is_running && peek_u32(peek, frame + PHP_FRAME_CALL_INFO) & PHP_CALL_TOP)
            call.call.anchor = ANCHOR_UNKNOWN;
        if (!call.name.size)
            call.kind = type == PHP_EVAL_CODE                        ? "eval"
                        : peek_u64(peek, frame + PHP_FRAME_PREVIOUS) ? "include "
                                                                     : "{main}";
    } else if (type != PHP_INTERNAL_FUNCTION) {
        return false;
    }
    /* Each request builds its functions anew in the same memory, so only texts tell them apart. */
    call.call.function = hash_mix(remote_text_hash(peek, call.name), (uintptr_t)call.kind) | 1;
    call.call.stamp = hash_mix(remote_text_hash(peek, call.class),
                               hash_number(remote_text_hash(peek, call.file)));
    return glimpse_add(glimpse, &call.call);
}

/* One frame stands for the generators that wait in `yield from`. They are linked from the outside
 * in, up to the one that runs. */
static bool add_waiting_generators(struct glimpse *glimpse, uint64_t outermost)
{
    struct peek *peek = glimpse->peek;
    size_t count = 0;
    for (uint64_t at = outermost; (at = peek_u64(peek, at + PHP_GENERATOR_PARENT));)
        count++;
    while (count && !peek->has_failed) {
        uint64_t frames[GENERATORS_AT_ONCE] = {0}, at = outermost;
        size_t first = count - MIN(count, GENERATORS_AT_ONCE);
        for (size_t i = 0; i < count; i++, at = peek_u64(peek, at + PHP_GENERATOR_PARENT))
            if (i >= first)
                frames[i - first] = peek_u64(peek, at + PHP_GENERATOR_FRAME);
        for (; count > first; count--)
            if (!add_call(glimpse, frames[count - 1 - first], false, false))
                return false;
    }
    return true;
}

/* The frames below that one are on another stack, that of the fiber's resumer. */
static bool is_bottom_of_fiber(const struct glimpse *glimpse, uint64_t function)
{
    const struct php_layout *layout = glimpse->layout;
    return peek_u8(glimpse->peek, function + PHP_FUNCTION_TYPE) == PHP_INTERNAL_FUNCTION &&
           !peek_u64(glimpse->peek, function + PHP_FUNCTION_NAME) &&
           function != glimpse->load_bias + layout->pass_function;
}

bool php_list_calls(struct glimpse *glimpse)
{
    const struct php_layout *layout = glimpse->layout;
    struct peek *peek = glimpse->peek;
    uint64_t globals = runtime_variable_locate(layout->executor_globals, peek, glimpse->load_bias);
    uint64_t bailout = globals ? peek_u64(peek, globals + PHP_GLOBALS_BAILOUT) : 0;
    if (!bailout) /* PHP enters its loop as it starts, with no call to run */
        return pairing_add_root(glimpse);
    if (!glimpse_is_on_stack(glimpse, bailout))
        return true;
    uint64_t innermost = peek_u64(peek, globals + layout->version->current_execute_data);
    for (uint64_t frame = innermost; frame; frame = peek_u64(peek, frame + PHP_FRAME_PREVIOUS)) {
        uint64_t function = peek_u64(peek, frame + PHP_FRAME_FUNC);
        if (!function) {
            uint64_t generator = frame - PHP_GENERATOR_FAKE_FRAME;
            if (peek_u64(peek, frame + PHP_FRAME_THIS) == generator &&
                !add_waiting_generators(glimpse, generator))
                return false;
        } else if (is_bottom_of_fiber(glimpse, function)) {
            break;
        } else if (!add_call(glimpse, frame, frame == innermost, true)) {
            return false;
        }
    }
    return pairing_add_root(glimpse);
}

bool php_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                  struct runtime_frame *frame)
{
    if (!call->function)
        return true;
    const struct php_call *php = (const struct php_call *)call;
    frame_text_add_remote(frame->file, glimpse->peek, php->file);
    frame->line = call->position;
    if (php->kind) {
        frame_text_add(frame->function, php->kind);
        if (strchr(php->kind, ' '))
            frame_text_add_base_name(frame->function, frame->file);
        return true;
    }
    if (php->class.size) {
        frame_text_add_remote(frame->function, glimpse->peek, php->class);
        frame_text_add(frame->function, "::");
    }
    frame_text_add_remote(frame->function, glimpse->peek, php->name);
    return true;
}
