/* What the nodes of a call tree are called. A zeroed table is empty. */
#pragma once

#include "analysis/select/homonyms.h"
#include "base/hash.h"

enum label_kind {
    LABEL_FUNCTION,
    LABEL_KERNEL, /* a function of the kernel */
    LABEL_BROKEN, /* stands for the callers that a broken stack lacks */
    LABEL_TASK,   /* a process, a thread, or all of them */
    LABEL_KINDS
};

/* Its strings are printable, as base/text.h means it. */
struct label {
    enum label_kind kind;
    const char *name;
    const char *binary;              /* its path, or "" */
    uint32_t name_size, binary_size; /* in bytes; labels_add sets them */
    bool is_state;                   /* it is no code, but what a thread was doing off the CPU */
    enum language language;          /* of a function that a runtime runs */
    /* The rest is for people, and labels_add sets it. */
    const char *place; /* as much of the binary's path as tells it from the others */
    const char *title; /* the name, and the place too if that alone would not tell which it is */
};

struct labels {
    /* Labels are spelled as in folded stacks, and only that spelling tells them apart. */
    bool are_folded;
    VECTOR(struct label) all; /* by number */
    struct string_pool strings;
    struct map numbers;
    /* labels_add_function teaches it its profile. For several, teach it all before adding any. */
    struct homonyms homonyms;
    bool knows_homonyms;
};

/* Labels that read the same get the same number. The strings may be any bytes, and are copied. */
uint32_t labels_add(struct labels *labels, struct label label);

uint32_t labels_add_function(struct labels *labels, const struct profile *profile,
                             uint32_t function);

enum { LABELS_MAX_MARKERS = 3 };

/* Gives the labels that stand above a sample's frames, and returns their count: its process and its
 * thread if they are shown, then the reason that its stack is broken, if it is. */
size_t labels_add_markers(struct labels *labels, const struct profile *profile,
                          const struct profile_sample *sample, bool shows_tasks,
                          uint32_t markers[LABELS_MAX_MARKERS]);

static inline bool label_is_function(const struct label *label)
{
    return label->kind == LABEL_FUNCTION || label->kind == LABEL_KERNEL;
}

static inline size_t label_size(const struct label *label)
{
    return label->name_size + label->binary_size;
}

/* The same for a label in any table. */
static inline uint64_t label_key(const struct label *label)
{
    return hash_mix(hash_text(label->name), hash_text(label->binary) + label->language);
}

/* Orders two labels by name, then binary. */
int label_compare(const struct label *a, const struct label *b);

/* As JSON spells it. */
const char *label_kind_name(enum label_kind kind);

void labels_deinit(struct labels *labels);
