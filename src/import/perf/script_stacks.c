#include "import/perf/script_stacks.h"

#include <fnmatch.h>

#include "base/text.h"
#include "binary/debug/demangle.h"
#include "import/perf/script_line.h"
#include "profile/format.h"

enum { PLACE_COST = 128, RUN_COST = 64 };

struct script_place {
    uint64_t address;
    struct profile_line_text line;
    uint32_t binary;
    uint32_t lone_frame; /* for where nothing is inlined into it; or PROFILE_NO_FRAME */
    bool is_inlined;
};

void script_stacks_deinit(struct script_stacks *stacks)
{
    string_pool_deinit(&stacks->texts);
    vector_deinit(&stacks->places);
    map_deinit(&stacks->runs);
    map_deinit(&stacks->frames);
    vector_deinit(&stacks->chain);
    buffer_deinit(&stacks->last);
}

static bool is_named(const char *path, const char *pattern)
{
    return fnmatch(pattern, text_base_name(path), 0) == 0;
}

/* Some releases of perf give offsets for addresses, and unwinders end with small negative ones. */
static bool is_in_kernel(const struct script_frame *frame)
{
    return (frame->address >> 48 == 0xffff && frame->address < (uint64_t)-4096) ||
           is_named(frame->path, "\\[*kernel.kallsyms*") || is_named(frame->path, "vmlinux*") ||
           is_named(frame->path, "*.ko") || is_named(frame->path, "*.ko.*");
}

/* Nothing shows that a file at the same path is the one that ran, so none counts as known. */
static struct profile_binary binary_of(const struct script_frame *frame)
{
    if (is_in_kernel(frame))
        return (struct profile_binary){PROFILE_BINARY_KERNEL, "[kernel]", ""};
    if (is_named(frame->path, "perf-*.map"))
        return (struct profile_binary){PROFILE_BINARY_JIT, frame->path, ""};
    if (is_named(frame->path, "jitted-*.so")) /* perf inject makes one for each function */
        return (struct profile_binary){PROFILE_BINARY_JIT, "[jit]", ""};
    return (struct profile_binary){PROFILE_BINARY_UNKNOWN, *frame->path ? frame->path : "[unknown]",
                                   ""};
}

/* Older releases of perf, and `perf script -v`, print those of C++. */
static void drop_parameters(char *name)
{
    char *at = strrchr(name, ')');
    if (!at || (at[1] && strcmp(at + 1, " const") != 0))
        return;
    for (size_t depth = 1; depth && at > name;) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    size_t length = at - name, size = strlen("operator");
    if (length && at[-1] != ' ' && (length < size || strncmp(at - size, "operator", size) != 0))
        *at = '\0';
}

/* As a recording of our own would have it. The caller frees it. */
static char *name_of(const struct script_frame *frame, const struct profile_binary *binary)
{
    if (binary->kind == PROFILE_BINARY_JIT)
        return xstrdup(*frame->symbol ? frame->symbol : "[jit]");
    if (!*frame->symbol)
        return xstrdup(text_base_name(binary->path));
    AUTO_FREE char *name = demangle(frame->symbol);
    drop_parameters(name);
    return xformat("%s%s", name, strstr(frame->symbol + 1, "@plt") ? "@plt" : "");
}

static struct script_place place_of(struct script_stacks *stacks, char *text)
{
    struct transcript *transcript = stacks->transcript;
    budget_spend(&transcript->import->budget, PLACE_COST + strlen(text));
    char *source = strchrnul(text, '\n');
    if (*source)
        *source++ = '\0';
    struct script_frame frame = script_line_split_frame(text, source);
    stacks->has_names |= *frame.symbol || *frame.path;
    struct profile_binary binary = binary_of(&frame);
    transcript->origin.sees_kernel |= binary.kind == PROFILE_BINARY_KERNEL;
    AUTO_FREE char *name = name_of(&frame, &binary);
    return (struct script_place){
        frame.address,
        {transcript_text(transcript, name), transcript_text(transcript, frame.file), frame.line},
        transcript_binary(transcript, binary),
        PROFILE_NO_FRAME,
        frame.is_inlined,
    };
}

static void settle_last(struct script_stacks *stacks)
{
    if (!stacks->last.size)
        return;
    char *text = (char *)stacks->last.bytes;
    uint32_t place = string_pool_number(&stacks->texts, text);
    if (place == stacks->places.count)
        vector_push(&stacks->places, place_of(stacks, text));
    vector_push(&stacks->chain, place);
    stacks->last.size = 0;
}

struct error *script_stacks_add(struct script_stacks *stacks, const char *line)
{
    settle_last(stacks);
    buffer_string(&stacks->last, line + strspn(line, " \t"));
    if (stacks->chain.count >= TRANSCRIPT_DEEPEST_STACK)
        return error_new("the stack has more than %d frames", TRANSCRIPT_DEEPEST_STACK);
    return NULL;
}

void script_stacks_add_source(struct script_stacks *stacks, const char *line)
{
    stacks->last.bytes[stacks->last.size - 1] = '\n';
    buffer_string(&stacks->last, line);
}

void script_stacks_clear(struct script_stacks *stacks)
{
    stacks->chain.count = stacks->last.size = 0;
}

static struct script_place *place_at(const struct script_stacks *stacks, size_t depth)
{
    return &stacks->places.items[stacks->chain.items[depth]];
}

/* The frame for the chain's places from `start` to before `end`. */
static uint32_t new_frame(struct script_stacks *stacks, size_t start, size_t end)
{
    struct profile_line_text lines[FORMAT_MAX_LINES];
    for (size_t i = start; i < end; i++)
        lines[end - 1 - i] = place_at(stacks, i)->line;
    const struct script_place *outermost = place_at(stacks, end - 1);
    return transcript_frame(stacks->transcript, outermost->binary, outermost->address, lines,
                            end - start);
}

static uint32_t frame_of(struct script_stacks *stacks, size_t start, size_t end)
{
    struct script_place *place = place_at(stacks, start);
    if (end - start == 1) {
        if (place->lone_frame == PROFILE_NO_FRAME)
            place->lone_frame = new_frame(stacks, start, end);
        return place->lone_frame;
    }
    uint32_t run = MAP_ABSENT;
    for (size_t i = start; i < end; i++)
        run = map_intern(&stacks->runs, map_pair(run, stacks->chain.items[i]), stacks->runs.count);
    if (map_get(&stacks->frames, run) == MAP_ABSENT) {
        budget_spend(&stacks->transcript->import->budget, RUN_COST * (end - start));
        map_set(&stacks->frames, run, new_frame(stacks, start, end));
    }
    return map_get(&stacks->frames, run);
}

uint32_t script_stacks_take(struct script_stacks *stacks)
{
    settle_last(stacks);
    uint32_t node = PROFILE_NO_NODE;
    for (size_t end = stacks->chain.count, start; end; end = start) {
        uint64_t address = place_at(stacks, end - 1)->address;
        for (start = end - 1; start && end - start < FORMAT_MAX_LINES; start--)
            if (!place_at(stacks, start - 1)->is_inlined ||
                place_at(stacks, start - 1)->address != address)
                break;
        node = transcript_node(stacks->transcript, node, frame_of(stacks, start, end));
    }
    script_stacks_clear(stacks);
    return node;
}
