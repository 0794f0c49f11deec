#include "analysis/select/reshaping.h"

#include <inttypes.h>

#include "analysis/select/homonyms.h"
#include "base/text.h"

const char *const grouping_names[GROUPINGS] = {
    [GROUP_BY_FUNCTION] = "function",
    [GROUP_BY_LINE] = "line",
    [GROUP_BY_BINARY] = "binary",
};

#define DISOWN(vector) memset(vector, 0, sizeof *(vector))

#define COPY(copy, original, member)                                                               \
    do {                                                                                           \
        DISOWN(&(copy)->member);                                                                   \
        vector_append(&(copy)->member, &(original)->member);                                       \
    } while (0)

struct reshaping *reshaping_create(const struct profile *recorded, const bool *is_named)
{
    struct reshaping *reshaping = xmalloc(sizeof *reshaping);
    *reshaping = (struct reshaping){*recorded};
    struct profile *profile = &reshaping->profile;
    COPY(profile, recorded, nodes);
    COPY(profile, recorded, frames);
    COPY(profile, recorded, lines);
    COPY(profile, recorded, functions);
    DISOWN(&profile->samples);
    DISOWN(&profile->past);
    DISOWN(&profile->timeline);
    for (uint32_t node = 0; node < recorded->nodes.count; node++)
        vector_push(&reshaping->leaves, node);
    reshaping->is_named = xcalloc(recorded->functions.count, sizeof(bool));
    if (is_named)
        memcpy(reshaping->is_named, is_named, recorded->functions.count * sizeof(bool));
    return reshaping;
}

void reshaping_destroy(struct reshaping *reshaping)
{
    if (!reshaping)
        return;
    vector_deinit(&reshaping->profile.nodes);
    vector_deinit(&reshaping->profile.frames);
    vector_deinit(&reshaping->profile.lines);
    vector_deinit(&reshaping->profile.functions);
    vector_deinit(&reshaping->profile.samples);
    vector_deinit(&reshaping->profile.past);
    vector_deinit(&reshaping->profile.timeline);
    vector_deinit(&reshaping->leaves);
    free(reshaping->is_named);
    string_pool_deinit(&reshaping->names);
    free(reshaping);
}

uint32_t reshaping_add_frame(struct reshaping *reshaping, struct profile_frame frame)
{
    struct profile *profile = &reshaping->profile;
    for (uint32_t i = 0; i < frame.line_count; i++) {
        struct profile_line line = profile->lines.items[frame.first_line + i];
        vector_push(&profile->lines, line);
    }
    frame.first_line = profile->lines.count - frame.line_count;
    vector_push(&profile->frames, frame);
    return profile->frames.count - 1;
}

/* `places` says where each node has gone. */
static void move_leaves(struct reshaping *reshaping, const uint32_t *places)
{
    VECTOR_EACH(leaf, &reshaping->leaves)
        *leaf = *leaf == PROFILE_NO_NODE ? *leaf : places[*leaf];
}

static bool loses_frames(const struct profile *profile, const struct folding *folding)
{
    for (uint32_t node = 0; node < profile->nodes.count; node++) {
        uint32_t leaf = folding->leaves[node], parent = profile->nodes.items[node].parent;
        uint32_t above = parent == PROFILE_NO_NODE ? parent : folding->leaves[parent];
        if (folding->origins.items[leaf] != node || folding->nodes.items[leaf].parent != above)
            return true;
    }
    return false;
}

bool reshaping_fold(struct reshaping *reshaping, enum frames_shown shown)
{
    struct profile *profile = &reshaping->profile;
    AUTO(folding_deinit) struct folding folding;
    folding_init(&folding, profile, shown);
    bool has_lost = loses_frames(profile, &folding);
    profile->nodes.count = 0;
    vector_append(&profile->nodes, &folding.nodes);
    move_leaves(reshaping, folding.leaves);
    return has_lost;
}

/* The frame from its first named function on, or PROFILE_NO_FRAME if it has none. */
static uint32_t frame_from_named(struct reshaping *reshaping, uint32_t number)
{
    struct profile *profile = &reshaping->profile;
    struct profile_frame frame = profile->frames.items[number];
    for (; frame.line_count; frame.first_line++, frame.line_count--) {
        if (!reshaping->is_named[profile->lines.items[frame.first_line].function])
            continue;
        if (frame.line_count == profile->frames.items[number].line_count)
            return number;
        return reshaping_add_frame(reshaping, frame);
    }
    return PROFILE_NO_FRAME;
}

void reshaping_cut_callers(struct reshaping *reshaping)
{
    struct profile *profile = &reshaping->profile;
    size_t frame_count = profile->frames.count, kept = 0;
    AUTO_FREE uint32_t *starts = xcalloc(frame_count, sizeof *starts);
    for (uint32_t frame = 0; frame < frame_count; frame++)
        starts[frame] = frame_from_named(reshaping, frame);
    AUTO_FREE uint32_t *places = xcalloc(profile->nodes.count, sizeof *places);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        struct profile_node node = profile->nodes.items[i];
        node.parent = node.parent == PROFILE_NO_NODE ? node.parent : places[node.parent];
        if (node.parent == PROFILE_NO_NODE)
            node = (struct profile_node){PROFILE_NO_NODE, starts[node.frame], PROFILE_NO_FRAME};
        places[i] = node.frame == PROFILE_NO_FRAME ? PROFILE_NO_NODE : kept;
        if (node.frame != PROFILE_NO_FRAME)
            profile->nodes.items[kept++] = node;
    }
    profile->nodes.count = kept;
    move_leaves(reshaping, places);
}

void reshaping_fold_inlines(struct reshaping *reshaping)
{
    VECTOR_EACH(frame, &reshaping->profile.frames)
        frame->line_count = 1;
}

/* What a line is called when it, or its binary, is taken for a function. The caller frees it. */
static char *group_name(const struct profile *profile, const struct profile_line *line,
                        enum grouping grouping, const struct homonyms *homonyms)
{
    const struct profile_function *function = &profile->functions.items[line->function];
    const struct profile_binary *binary = &profile->binaries.items[function->binary];
    bool is_by_line = grouping == GROUP_BY_LINE;
    AUTO_FREE char *path = text_printable(is_by_line ? line->file : binary->path);
    const char *file =
        binary_source_language(binary) ? homonyms_short_path(homonyms, path) : text_base_name(path);
    if (is_by_line)
        return line->number ? xformat("%s (%s:%" PRIu32 ")", function->name, file, line->number)
                            : xstrdup(function->name);
    if (!*file && binary_source_language(binary))
        return xformat("[%s]", language_names[binary->language].name);
    return xstrdup(binary->kind == PROFILE_BINARY_JIT ? "[jit]" : *file ? file : "[unknown]");
}

static void rename_lines(struct reshaping *reshaping, enum grouping grouping)
{
    struct profile *profile = &reshaping->profile;
    AUTO(homonyms_deinit) struct homonyms homonyms = {0};
    homonyms_learn(&homonyms, profile);
    AUTO(map_deinit) struct map numbers = {0};
    __typeof__(profile->functions) groups = {0};
    bool *is_named = xcalloc(profile->lines.count, sizeof *is_named);
    VECTOR_EACH(line, &profile->lines) {
        AUTO_FREE char *text = group_name(profile, line, grouping, &homonyms);
        uint32_t name = string_pool_number(&reshaping->names, text);
        uint32_t binary = profile->functions.items[line->function].binary;
        uint32_t group =
            vector_intern(&groups, &numbers, map_pair(binary, name),
                          (struct profile_function){reshaping->names.strings.items[name], binary});
        is_named[group] |= reshaping->is_named[line->function];
        *line = grouping == GROUP_BY_LINE ? (struct profile_line){group, line->number, line->file}
                                          : (struct profile_line){group, 0, ""};
    }
    vector_deinit(&profile->functions);
    free(reshaping->is_named);
    profile->functions = groups;
    reshaping->is_named = is_named;
}

static void drop_calls_within_binaries(struct reshaping *reshaping)
{
    struct profile *profile = &reshaping->profile;
    AUTO_FREE uint32_t *places = xcalloc(profile->nodes.count, sizeof *places);
    size_t kept = 0;
    for (size_t i = 0; i < profile->nodes.count; i++) {
        struct profile_node node = profile->nodes.items[i];
        node.parent = node.parent == PROFILE_NO_NODE ? node.parent : places[node.parent];
        bool is_within =
            node.parent != PROFILE_NO_NODE && profile_node_frame(profile, node.parent)->binary ==
                                                  profile->frames.items[node.frame].binary;
        places[i] = is_within ? node.parent : kept;
        if (!is_within)
            profile->nodes.items[kept++] =
                (struct profile_node){node.parent, node.frame, PROFILE_NO_FRAME};
    }
    profile->nodes.count = kept;
    move_leaves(reshaping, places);
}

void reshaping_group(struct reshaping *reshaping, enum grouping grouping)
{
    if (grouping != GROUP_BY_FUNCTION)
        rename_lines(reshaping, grouping);
    if (grouping == GROUP_BY_BINARY) {
        reshaping_fold_inlines(reshaping);
        drop_calls_within_binaries(reshaping);
    }
}
