/* Folds a runtime's own frames away, so that a stack reads as a user of its language knows it.
 * docs/internals/report-rules.md gives the rules, and web/model/folding.js has them too. */
#pragma once

#include "profile/profile.h"

/* Each shows less than the one before. A stack without a language's frames always keeps all. */
enum frames_shown {
    FRAMES_ALL,
    FRAMES_BUILTINS, /* as the next, and all that the innermost of the language's frames calls */
    FRAMES_MIXED,    /* the language's, and the native code that is not its runtime */
    FRAMES_LANGUAGE, /* and off-CPU states */
    FRAMES_CHOICES
};

/* As --frames takes them. */
extern const char *const frames_shown_names[FRAMES_CHOICES];

/* A line that tells a reader what is missing, and how to see it; "" for FRAMES_ALL. */
const char *frames_shown_note(enum frames_shown shown);

struct folding {
    /* Some of the profile's nodes, under the nearest callers that stay. One may come twice, and
     * not all are in a stack. */
    VECTOR(struct profile_node) nodes;
    VECTOR(uint32_t) origins; /* by node here: the profile's */
    uint32_t *leaves;         /* by node of the profile: where a stack that ends there now ends */
};

/* Takes time in proportion to the nodes. */
void folding_init(struct folding *folding, const struct profile *profile, enum frames_shown shown);

/* Accepts a zeroed one. */
void folding_deinit(struct folding *folding);

/* LANGUAGE_NONE unless the binary is a source file. */
static inline enum language binary_source_language(const struct profile_binary *binary)
{
    return binary->kind == PROFILE_BINARY_SOURCE ? binary->language : LANGUAGE_NONE;
}

static inline bool binary_is_runtime(const struct profile_binary *binary)
{
    return binary->kind != PROFILE_BINARY_SOURCE && binary->language;
}

/* Whether any frame is a language's. */
bool folding_applies(const struct profile *profile);
