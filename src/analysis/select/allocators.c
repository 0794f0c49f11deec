#include "analysis/select/allocators.h"

#include <fnmatch.h>

/* Where compilers keep the sources that they bring, and the names that C++ and Rust reserve. The
 * names serve for code without debug information. */
static const char *const system_files[] = {"/usr/include/*", "*/include/c++/*",  "/rustc/*",
                                           "/rust/deps/*",   "/usr/src/rustc-*", NULL};
static const char *const system_names[] = {
    "std::*",   "__gnu_cxx::*", "operator new*", "__rust_*alloc*", "__rdl_*", "__rustc::*",
    "alloc::*", "<alloc::*",    "core::*",       "<core::*",       "<std::*", NULL};

/* Functions of the C library that hand what they allocate to their caller. Their aliases have
 * underscores in front. */
static const char *const copier_names[] = {"strdup", "strndup", "wcsdup", NULL};

static bool is_among(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns;
}

static bool is_folded(const struct reshaping *reshaping, const struct profile_line *line)
{
    const char *name = reshaping->profile.functions.items[line->function].name;
    return !reshaping->is_named[line->function] &&
           (is_among(name + strspn(name, "_"), copier_names) ||
            (*line->file ? is_among(line->file, system_files) : is_among(name, system_names)));
}

/* The frame up to its innermost line of the user's, or PROFILE_NO_FRAME. */
static uint32_t cut_frame(struct reshaping *reshaping, uint32_t number)
{
    struct profile *profile = &reshaping->profile;
    struct profile_frame frame = profile->frames.items[number];
    while (frame.line_count &&
           is_folded(reshaping, &profile->lines.items[frame.first_line + frame.line_count - 1]))
        frame.line_count--;
    if (!frame.line_count)
        return PROFILE_NO_FRAME;
    if (frame.line_count == profile->frames.items[number].line_count)
        return number;
    return reshaping_add_frame(reshaping, frame);
}

/* By node: where a stack that ends there is to end, or PROFILE_NO_NODE if none of it would stay. */
static uint32_t *find_ends(struct reshaping *reshaping)
{
    struct profile *profile = &reshaping->profile;
    size_t frame_count = profile->frames.count, node_count = profile->nodes.count;
    AUTO_FREE uint32_t *cuts = xcalloc(frame_count, sizeof *cuts);
    for (uint32_t frame = 0; frame < frame_count; frame++)
        cuts[frame] = cut_frame(reshaping, frame);
    uint32_t *ends = xcalloc(node_count, sizeof *ends);
    for (uint32_t i = 0; i < node_count; i++) {
        struct profile_node node = profile->nodes.items[i];
        uint32_t cut = cuts[node.frame];
        if (cut == PROFILE_NO_FRAME) {
            ends[i] = node.parent == PROFILE_NO_NODE ? node.parent : ends[node.parent];
        } else if (cut == node.frame) {
            ends[i] = i;
        } else {
            ends[i] = profile->nodes.count;
            vector_push(&profile->nodes, (struct profile_node){node.parent, cut, node.site});
        }
    }
    return ends;
}

static void move_leaf(struct reshaping *reshaping, const uint32_t *ends,
                      const struct profile_sample *sample)
{
    if (reshaping->profile.metrics.items[sample->metric].quantity == QUANTITY_HEAP &&
        ends[sample->node] != PROFILE_NO_NODE)
        reshaping->leaves.items[sample->node] = ends[sample->node];
}

/* An allocation's leaf is in the middle of a call instruction, where no other sample's is. */
void allocators_fold(struct reshaping *reshaping, const struct profile *recorded)
{
    AUTO_FREE uint32_t *ends = find_ends(reshaping);
    VECTOR_EACH(sample, &recorded->samples)
        move_leaf(reshaping, ends, sample);
    VECTOR_EACH(past, &recorded->past)
        move_leaf(reshaping, ends, &past->sample);
}
