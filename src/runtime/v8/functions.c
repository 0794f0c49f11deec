#include "runtime/v8/functions.h"

#include "base/hash.h"
#include "base/text.h"

enum {
    SHARED_DATA = 8,
    INTERPRETER_DATA_BYTECODE = 8,
    DEBUG_INFO_SCRIPT = 24,
    FEEDBACK_SHARED = 24
};

/* A ScopeInfo is a row of optional parts, which its flags tell of. */
enum {
    SCOPE_TYPE = 15,
    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
};
enum { SCOPE_LOCAL_COUNT = 24, SCOPE_HEADER = 32, SCOPE_MOST_LISTED_NAMES = 74 };

/* Past this column, a line is taken to be minified code with many functions. */
enum { WIDEST_LINE = 500 };

uint64_t v8_shared_of_closure(const struct v8_heap *heap, uint64_t word)
{
    uint64_t shared = v8_field(heap, v8_as_function(heap, word), heap->layout->function_shared);
    return v8_as(heap, shared, heap->layout->types.shared);
}

uint64_t v8_shared_of_feedback(const struct v8_heap *heap, uint64_t word)
{
    uint64_t vector = v8_as(heap, word, heap->layout->types.feedback_vector);
    return v8_as(heap, v8_field(heap, vector, FEEDBACK_SHARED), heap->layout->types.shared);
}

uint64_t v8_as_bytecode(const struct v8_heap *heap, uint64_t word)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_as(heap, word, layout->types.interpreter_data);
    return v8_as(heap, data ? v8_field(heap, data, INTERPRETER_DATA_BYTECODE) : word,
                 layout->types.bytecode);
}

uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t data = v8_field(heap, shared, SHARED_DATA);
    uint64_t baseline = v8_as(heap, data, layout->types.code);
    return v8_as_bytecode(
        heap, baseline ? v8_field(heap, baseline, layout->version.code_deoptimization) : data);
}

uint64_t v8_function_script(const struct v8_heap *heap, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t word = v8_field(heap, shared, layout->shared_script);
    uint64_t debug_info = v8_as(heap, word, layout->types.debug_info);
    return v8_as(heap, debug_info ? v8_field(heap, debug_info, DEBUG_INFO_SCRIPT) : word,
                 layout->types.script);
}

bool v8_function_is_builtin(const struct v8_heap *heap, uint64_t shared)
{
    return shared && v8_is_integer(v8_field(heap, shared, heap->layout->version.shared_builtin)) &&
           !v8_function_script(heap, shared);
}

uint64_t v8_function_stamp(const struct v8_heap *heap, uint64_t shared)
{
    uint64_t stamp = hash_mix(v8_script_stamp(heap, v8_function_script(heap, shared)), shared);
    return hash_mix(stamp, v8_field(heap, shared, heap->layout->shared_name));
}

struct scope {
    uint64_t name, inferred_name; /* such as `a.b` after `a.b = function () {}` */
    int32_t start;
};

static struct scope read_scope(const struct v8_heap *heap, uint64_t info)
{
    const struct v8_layout *layout = heap->layout;
    uint32_t flags = v8_field_32(heap, info, layout->version.scope_flags);
    uint64_t locals = v8_field(heap, info, SCOPE_LOCAL_COUNT) >> 32;
    uint64_t first = ((uint64_t)layout->scope_first_variable + 1) * ARCH_WORD_SIZE;
    bool is_module =
        layout->version.module_scope && (flags & SCOPE_TYPE) == layout->version.module_scope;
    uint64_t words = is_module + (locals > SCOPE_MOST_LISTED_NAMES ? 1 : locals) + locals +
                     !!(flags & SCOPE_HAS_CLASS_VARIABLE);
    uint64_t at = first + words * ARCH_WORD_SIZE;
    struct scope scope = {0};
    if (flags & SCOPE_HAS_NAME) {
        scope.name = v8_field(heap, info, at);
        at += (uint64_t)2 * ARCH_WORD_SIZE;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME) {
        scope.inferred_name = v8_field(heap, info, at);
        at += ARCH_WORD_SIZE;
    }
    /* Newer versions have the positions before the variables. */
    uint64_t start = v8_field(heap, info, first > SCOPE_HEADER ? SCOPE_HEADER : at);
    scope.start = v8_is_integer(start) ? MAX(v8_integer(start), 0) : V8_NO_POSITION;
    return scope;
}

/* A profile tells functions apart by their names, so these must say where they are. */
static void name_by_place(const struct v8_script *script, int32_t start, char *out)
{
    struct v8_place place = v8_script_place(script, start);
    const char *file = *script->file ? text_base_name(script->file) : "eval";
    if (!place.line)
        snprintf(out, RUNTIME_TEXT_SIZE, "(anonymous %s)", file);
    else if (place.column <= WIDEST_LINE)
        snprintf(out, RUNTIME_TEXT_SIZE, "(anonymous %s:%u)", file, place.line);
    else
        snprintf(out, RUNTIME_TEXT_SIZE, "(anonymous %s:%u:%u)", file, place.line, place.column);
}

static bool name_function(const struct v8_heap *heap, const struct v8_script *script,
                          const struct scope *scope, char *out)
{
    enum { HALF = RUNTIME_TEXT_SIZE / 2 - 1 };
    char name[RUNTIME_TEXT_SIZE];
    if (!v8_read_text(heap, scope->name, name) ||
        (!*name && !v8_read_text(heap, scope->inferred_name, name)))
        return false;
    const char *class = js_classes_owner(&script->classes, scope->start);
    if (!*name)
        name_by_place(script, scope->start, out);
    else if (class && strcmp(class, name) != 0) /* as a constructor is named */
        snprintf(out, RUNTIME_TEXT_SIZE, "%.*s.%.*s", HALF, class, HALF, name);
    else
        memcpy(out, name, strlen(name) + 1);
    return true;
}

static bool describe_builtin(const struct v8_heap *heap, uint64_t shared,
                             struct runtime_frame *frame)
{
    enum { LONGEST = 64 };
    char name[RUNTIME_TEXT_SIZE];
    v8_read_text(heap, v8_field(heap, shared, heap->layout->shared_name), name);
    snprintf(frame->function, sizeof frame->function, "%.*s (built-in)", LONGEST, name);
    *frame->file = '\0';
    frame->line = 0;
    return *name;
}

bool v8_function_describe(const struct v8_heap *heap, struct v8_scripts *scripts, uint64_t shared,
                          int32_t position, struct runtime_frame *frame)
{
    const struct v8_layout *layout = heap->layout;
    if (v8_function_is_builtin(heap, shared))
        return describe_builtin(heap, shared, frame);
    heap->peek->has_failed = false;
    uint64_t info = v8_as(heap, v8_field(heap, shared, layout->shared_name), layout->types.scope);
    uint64_t object = v8_function_script(heap, shared);
    struct scope scope = read_scope(heap, info);
    if (!info || !object || scope.start == V8_NO_POSITION || heap->peek->has_failed)
        return false;
    const struct v8_script *script = v8_scripts_get(scripts, heap, object);
    if (!script || !name_function(heap, script, &scope, frame->function))
        return false;
    snprintf(frame->file, sizeof frame->file, "%s", script->file);
    frame->line =
        v8_script_place(script, position == V8_FUNCTION_START ? scope.start : position).line;
    return true;
}
