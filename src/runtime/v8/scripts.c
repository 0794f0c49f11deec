#include "runtime/v8/scripts.h"

#include <ctype.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/search.h"

enum {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_ID = 64,
    SCRIPT_FUNCTIONS = 88
};
enum { LONGEST_SOURCE = 128 << 20, CACHE_SIZE = 32 << 20 };
enum { SCRIPT_OVERHEAD = 8 << 10, MEMBER_OVERHEAD = 64 }; /* in that cache */

/* Each isolate numbers its own scripts. */
uint64_t v8_script_stamp(const struct v8_heap *heap, uint64_t script)
{
    return hash_mix(hash_number(script), v8_field(heap, script, SCRIPT_ID));
}

uint64_t v8_script_functions(const struct v8_heap *heap, uint64_t script)
{
    return v8_as(heap, v8_field(heap, script, SCRIPT_FUNCTIONS), heap->layout->types.weak_array);
}

/* An ES module's name is a URL. */
static void turn_into_path(char *name)
{
    if (strncmp(name, "file:///", strlen("file:///")) != 0)
        return;
    for (const char *from = name + strlen("file://"); (*name = *from); name++, from++) {
        if (*from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2])) {
            *name = (char)number_parse((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
    }
}

/* Code for `eval` has no name, but may give itself one in a comment. */
static char *read_file_name(const struct v8_heap *heap, uint64_t script)
{
    char name[RUNTIME_TEXT_SIZE];
    uint64_t given = v8_field(heap, script, heap->layout->version.script_source_url);
    if (!v8_read_text(heap, v8_as_string(heap, given) ?: v8_field(heap, script, SCRIPT_NAME), name))
        return NULL;
    turn_into_path(name);
    return xstrdup(name);
}

static void read_source(struct v8_script *out, const struct v8_heap *heap, uint64_t source)
{
    out->length = v8_string_length(heap, source);
    if (out->length > LONGEST_SOURCE)
        return;
    AUTO_FREE uint16_t *text = xcalloc(out->length + 1, sizeof *text);
    if (!v8_read_units(heap, source, text, out->length))
        return;
    vector_push(&out->line_starts, 0);
    for (uint32_t at = 0; at < out->length; at++)
        if (js_ends_line(text[at]) && !(text[at] == '\r' && text[at + 1] == '\n'))
            vector_push(&out->line_starts, at + 1);
    js_classes_find(&out->classes, text, out->length);
}

const struct v8_script *v8_scripts_get(struct v8_scripts *scripts, const struct v8_heap *heap,
                                       uint64_t script)
{
    uint64_t stamp = v8_script_stamp(heap, script);
    const struct v8_script *known = id_map_find(&scripts->all, stamp);
    if (known)
        return known;
    uint64_t source = v8_as_string(heap, v8_field(heap, script, SCRIPT_SOURCE));
    struct v8_script fresh = {script, source ? read_file_name(heap, script) : NULL,
                              v8_integer(v8_field(heap, script, SCRIPT_LINE_OFFSET))};
    if (!fresh.file)
        return NULL;
    read_source(&fresh, heap, source);
    if (scripts->size > CACHE_SIZE)
        v8_scripts_deinit(scripts);
    scripts->size += SCRIPT_OVERHEAD + fresh.line_starts.capacity * sizeof(uint64_t) +
                     fresh.classes.names.count * MEMBER_OVERHEAD;
    return id_map_intern(&scripts->all, stamp, fresh);
}

void v8_scripts_deinit(struct v8_scripts *scripts)
{
    VECTOR_EACH(script, &scripts->all) {
        free(script->file);
        vector_deinit(&script->line_starts);
        js_classes_deinit(&script->classes);
    }
    id_map_deinit(&scripts->all);
    scripts->size = 0;
}

struct v8_place v8_script_place(const struct v8_script *script, int32_t position)
{
    const uint64_t *starts = script->line_starts.items;
    if (!starts || position < 0 || (uint32_t)position > script->length)
        return (struct v8_place){0};
    size_t line = search_strided(starts, script->line_starts.count, sizeof *starts, 0, position);
    return (struct v8_place){MAX((int64_t)line + script->lines_before, 0),
                             position - starts[line - 1] + 1};
}
