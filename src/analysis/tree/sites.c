#include "analysis/tree/sites.h"

#include <inttypes.h>

#include "analysis/words/phrase.h"
#include "base/text.h"

/* Of a frame's lines, the innermost in the function. NULL if it has none. */
static const struct profile_line *line_in(const struct profile *profile,
                                          const struct profile_frame *frame, uint32_t function)
{
    for (uint32_t i = frame->line_count; i--;)
        if (profile->lines.items[frame->first_line + i].function == function)
            return &profile->lines.items[frame->first_line + i];
    return NULL;
}

static char *describe(const struct profile *profile, const struct profile_frame *frame,
                      const struct profile_line *line, bool is_in_caller)
{
    const struct profile_function *functions = profile->functions.items;
    if (*line->file && line->number)
        return xformat("%s:%" PRIu32 "%s%s", text_base_name(line->file), line->number,
                       is_in_caller ? "" : " in ",
                       is_in_caller ? "" : functions[line->function].name);
    if (frame->offset)
        return xformat("%s+0x%" PRIx32,
                       functions[profile->lines.items[frame->first_line].function].name,
                       frame->offset);
    return xformat("%s+0x%" PRIx64, text_base_name(profile->binaries.items[frame->binary].path),
                   frame->link_address);
}

static uint32_t add_site(struct sites *sites, const struct profile *profile, uint32_t site,
                         uint32_t caller)
{
    const struct profile_frame *frames = profile->frames.items, *frame = &frames[site];
    const struct profile_line *lines = profile->lines.items;
    const struct profile_line *in_caller =
        caller == PROFILE_NO_FRAME
            ? NULL
            : line_in(profile, frame, lines[frames[caller].first_line].function);
    const struct profile_line *line =
        in_caller ?: &lines[frame->first_line + frame->line_count - 1];
    AUTO_FREE char *text = describe(profile, frame, line, in_caller);
    uint64_t key = map_pair(string_pool_number(&sites->strings, line->file),
                            string_pool_number(&sites->strings, text));
    uint32_t number = map_intern(&sites->by_text, key, sites->all.count + 1);
    if (number > sites->all.count)
        vector_push(&sites->all, (struct site){phrase_keep(&sites->strings, text),
                                               phrase_keep(&sites->strings, line->file),
                                               line->number, in_caller});
    return number;
}

uint32_t sites_add(struct sites *sites, const struct profile *profile, uint32_t node)
{
    const struct profile_node *nodes = profile->nodes.items;
    uint32_t site = nodes[node].site, parent = nodes[node].parent;
    if (site == PROFILE_NO_FRAME)
        return SITE_NONE;
    uint32_t caller = parent == PROFILE_NO_NODE ? PROFILE_NO_FRAME : nodes[parent].frame;
    uint64_t key = map_pair(site, caller);
    uint32_t number = map_get(&sites->by_frames, key);
    if (number != MAP_ABSENT)
        return number;
    return map_intern(&sites->by_frames, key, add_site(sites, profile, site, caller));
}

struct site sites_get(const struct sites *sites, uint32_t number)
{
    return number == SITE_NONE ? (struct site){"", ""} : sites->all.items[number - 1];
}

void sites_deinit(struct sites *sites)
{
    vector_deinit(&sites->all);
    map_deinit(&sites->by_frames);
    map_deinit(&sites->by_text);
    string_pool_deinit(&sites->strings);
}
