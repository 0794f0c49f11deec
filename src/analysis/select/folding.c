#include "analysis/select/folding.h"

/* A launcher enters its runtime from main or from a thread's first function, or nearly. A program
 * that does so from deeper down embeds it, and its frames are no mere start-up. */
enum { MOST_LAUNCHER_FRAMES = 5 };

const char *const frames_shown_names[FRAMES_CHOICES] = {
    [FRAMES_ALL] = "all",
    [FRAMES_BUILTINS] = "builtins",
    [FRAMES_MIXED] = "mixed",
    [FRAMES_LANGUAGE] = "language",
};

const char *frames_shown_note(enum frames_shown shown)
{
    static const char *const notes[FRAMES_CHOICES] = {
        [FRAMES_ALL] = "",
        [FRAMES_BUILTINS] =
            "The runtime's frames between calls are folded; --frames all shows them.",
        [FRAMES_MIXED] = "The runtime's own frames are folded away; --frames all shows them.",
        [FRAMES_LANGUAGE] = "Native frames are folded away; --frames all shows them.",
    };
    return notes[shown];
}

/* How far a stack has come, from its root. */
enum phase {
    PHASE_LEADING,  /* a few native frames, which may yet be a launcher's */
    PHASE_START_UP, /* they were, and the runtime is starting */
    PHASE_HOST,     /* they were not */
    PHASE_LANGUAGE, /* at or below one of the language's frames */
};

/* What is known of a stack at one of its nodes. */
struct progress {
    uint32_t caller; /* under which a frame of the language would go, if one came next */
    uint8_t phase, leading_count;
};

static struct progress advance(struct progress at, const struct profile_binary *binary)
{
    if (at.phase == PHASE_LEADING && binary->language)
        at = (struct progress){PROFILE_NO_NODE, PHASE_START_UP};
    else if (at.phase == PHASE_LEADING && ++at.leading_count > MOST_LAUNCHER_FRAMES)
        at.phase = PHASE_HOST;
    if (binary_source_language(binary))
        at.phase = PHASE_LANGUAGE;
    return at;
}

/* Whether a frame stays if one of the language's comes below it. */
static bool stays_as_caller(const struct profile_binary *binary, enum phase phase,
                            enum frames_shown shown)
{
    if (binary->language)
        return binary_source_language(binary);
    return binary->holds_states || (phase != PHASE_START_UP && shown != FRAMES_LANGUAGE);
}

static uint32_t keep(struct folding *folding, const struct profile *profile, uint32_t node,
                     uint32_t parent)
{
    vector_push(&folding->nodes, profile->nodes.items[node]);
    vector_last(&folding->nodes)->parent = parent;
    vector_push(&folding->origins, node);
    return folding->nodes.count - 1;
}

void folding_init(struct folding *folding, const struct profile *profile, enum frames_shown shown)
{
    *folding = (struct folding){.leaves = xcalloc(profile->nodes.count, sizeof(uint32_t))};
    AUTO_FREE struct progress *progress = xcalloc(profile->nodes.count, sizeof *progress);
    for (uint32_t node = 0; node < profile->nodes.count; node++) {
        const struct profile_binary *binary =
            &profile->binaries.items[profile_node_frame(profile, node)->binary];
        uint32_t parent = profile->nodes.items[node].parent;
        bool is_root = parent == PROFILE_NO_NODE;
        struct progress at =
            advance(is_root ? (struct progress){parent} : progress[parent], binary);
        uint32_t above = at.caller, above_leaf = is_root ? parent : folding->leaves[parent];
        bool stays = shown != FRAMES_ALL && stays_as_caller(binary, at.phase, shown);
        if (stays)
            at.caller = keep(folding, profile, node, above);
        bool stays_as_leaf = shown == FRAMES_ALL || at.phase != PHASE_LANGUAGE ||
                             (shown == FRAMES_BUILTINS && !binary_source_language(binary));
        bool needs_own = stays_as_leaf && !(stays && above == above_leaf);
        folding->leaves[node] = needs_own ? keep(folding, profile, node, above_leaf) : at.caller;
        progress[node] = at;
    }
}

void folding_deinit(struct folding *folding)
{
    vector_deinit(&folding->nodes);
    vector_deinit(&folding->origins);
    free(folding->leaves);
}

bool folding_applies(const struct profile *profile)
{
    VECTOR_EACH(binary, &profile->binaries)
        if (binary_source_language(binary))
            return true;
    return false;
}
