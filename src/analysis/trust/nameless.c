#include "analysis/trust/nameless.h"

#include "base/text.h"

/* A profile does not mark such a frame, but has FILE+0xSTART or [jit] for its name. */
static bool lacks_name(const struct profile *profile, const struct profile_frame *frame)
{
    if (!frame->line_count)
        return false;
    const struct profile_binary *binary = &profile->binaries.items[frame->binary];
    const char *name =
        profile->functions.items[profile->lines.items[frame->first_line].function].name;
    if (binary->kind == PROFILE_BINARY_JIT)
        return strcmp(name, "[jit]") == 0;
    const char *file = text_base_name(binary->path);
    size_t length = strlen(file);
    return binary->kind == PROFILE_BINARY_ELF && *binary->path != '[' &&
           strncmp(name, file, length) == 0 && strncmp(name + length, "+0x", 3) == 0;
}

static bool has_any(const struct profile *profile)
{
    VECTOR_EACH(frame, &profile->frames)
        if (lacks_name(profile, frame))
            return true;
    return false;
}

void nameless_measure(struct nameless kinds[NAMELESS_KINDS], const struct profile *profile,
                      uint16_t metric, enum frames_shown frames)
{
    kinds[NAMELESS_STRIPPED] = (struct nameless){
        .what = "stripped code",
        .remedy = "For its names, record a build that is not stripped, install its debug package, "
                  "or set BACKSTAY_DEBUG_DIRS or DEBUGINFOD_URLS; then record again.",
    };
    kinds[NAMELESS_GENERATED] = (struct nameless){
        .what = "generated code without names ([jit])",
        .remedy = "Have its runtime write a perf map or a jitdump, as node --perf-basic-prof does "
                  "for WebAssembly and regular expressions.",
    };
    if (!has_any(profile))
        return;
    AUTO_FREE uint64_t *by_frame = xcalloc(profile->frames.count, sizeof *by_frame);
    AUTO_FREE uint64_t *by_binary = xcalloc(profile->binaries.count, sizeof *by_binary);
    AUTO(folding_deinit) struct folding folding = {0};
    if (frames != FRAMES_ALL)
        folding_init(&folding, profile, frames);
    VECTOR_EACH(sample, &profile->samples) {
        uint32_t leaf =
            folding.leaves ? folding.origins.items[folding.leaves[sample->node]] : sample->node;
        by_frame[profile->nodes.items[leaf].frame] += sample->metric == metric ? sample->weight : 0;
    }
    for (size_t i = 0; i < profile->frames.count; i++)
        if (by_frame[i] && lacks_name(profile, &profile->frames.items[i]))
            by_binary[profile->frames.items[i].binary] += by_frame[i];
    for (size_t i = 0; i < profile->binaries.count; i++) {
        bool is_generated = profile->binaries.items[i].kind == PROFILE_BINARY_JIT;
        struct nameless *kind = &kinds[is_generated ? NAMELESS_GENERATED : NAMELESS_STRIPPED];
        if (!kind->weight || by_binary[i] > by_binary[kind->binary])
            kind->binary = i;
        kind->weight += by_binary[i];
    }
}
