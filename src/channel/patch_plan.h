/* How to patch one file: the recorder's answer to an agent that has loaded it.
 *
 * The header is followed by the parts, in their order below. Addresses are link-time addresses, so
 * one plan serves every process. Agents write only the failures. The program can write anywhere, so
 * a plan is copied, and the copy checked, before it is used. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"

enum patch_failure {
    PATCH_APPLIED,
    PATCH_CHANGED,    /* the code in memory is not the code that was planned for */
    PATCH_NO_SPACE,   /* nothing is free within a jump's reach */
    PATCH_UNWRITABLE, /* the system refuses to let code be written */
    PATCH_NO_MEMORY,
    PATCH_SHADOW_STACK, /* which would refuse the return from a moved call */
    PATCH_FAILURES,
};

struct patch_plan {
    _Atomic uint64_t failure; /* enum patch_failure, in any process */
    uint64_t checksum;        /* from the next field to the end of the trampolines */
    uint32_t span_count, edit_count, fixup_count, trampoline_size;
};

/* Code that the plan relies on. */
struct patch_span {
    uint64_t start, size, checksum;
};

enum patch_edit_kind {
    PATCH_JUMP,    /* to the trampoline */
    PATCH_SHORT,   /* `room` bytes of `short_jump` */
    PATCH_OVERLAP, /* to the trampoline, by changing at most `room` bytes */
};

/* Edits are made in order. */
struct patch_edit {
    uint64_t address;
    union {
        uint32_t trampoline; /* an offset */
        uint8_t short_jump[4];
    };
    uint8_t kind; /* enum patch_edit_kind */
    uint8_t room;
};

struct patch_parts {
    struct patch_span *spans;
    struct patch_edit *edits;
    uint32_t *fixups;              /* see arch/rewriter.h */
    uint8_t *trampolines;          /* they start with a word for each enum patch_hook */
    _Atomic uint8_t *failed_edits; /* a flag for each; only an overlap can fail alone */
};

static inline struct patch_parts patch_plan_parts(struct patch_plan *plan)
{
    struct patch_parts parts = {(struct patch_span *)(plan + 1)};
    parts.edits = (struct patch_edit *)(parts.spans + plan->span_count);
    parts.fixups = (uint32_t *)(parts.edits + plan->edit_count);
    parts.trampolines = (uint8_t *)(parts.fixups + plan->fixup_count);
    parts.failed_edits = (_Atomic uint8_t *)(parts.trampolines + plan->trampoline_size);
    return parts;
}

/* Each step is reversible, so a change in any one word always shows. */
static inline uint64_t patch_checksum(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        __builtin_memcpy(&word, bytes, sizeof word);
        sum = hash_number((sum << 31 | sum >> 33) ^ word);
    }
    while (size--)
        sum = hash_number(sum ^ bytes[size]);
    return sum;
}

static inline uint64_t patch_plan_size(const struct patch_plan *plan)
{
    return sizeof *plan + plan->span_count * sizeof(struct patch_span) +
           plan->edit_count * (sizeof(struct patch_edit) + 1) +
           plan->fixup_count * sizeof(uint32_t) + plan->trampoline_size;
}

static inline uint64_t patch_plan_checksum(const struct patch_plan *plan)
{
    size_t start = offsetof(struct patch_plan, span_count);
    return patch_checksum((const uint8_t *)plan + start,
                          patch_plan_size(plan) - plan->edit_count - start);
}

static inline bool patch_plan_is_intact(const struct patch_plan *copy, size_t size)
{
    return size >= sizeof *copy && size == patch_plan_size(copy) &&
           copy->checksum == patch_plan_checksum(copy);
}
