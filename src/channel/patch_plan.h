/* How to patch one file: the recorder's answer to an agent that has loaded it.
 *
 * The header is followed by the spans, the edits, the fixups and the trampolines. Addresses are
 * link-time addresses, so one plan serves every process. Agents write only the failures. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"

enum patch_failure {
    PATCH_APPLIED,
    PATCH_CHANGED,    /* the code in memory is not the code that was planned for */
    PATCH_NO_SPACE,   /* nothing is free within a jump's reach */
    PATCH_UNWRITABLE, /* the system refuses to let code be written */
    PATCH_FAILURES,
};

struct patch_plan {
    uint32_t span_count, edit_count, fixup_count, trampoline_size;
    _Atomic uint64_t failure; /* enum patch_failure, in any process */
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
    _Atomic uint8_t has_failed; /* only an overlap can fail alone */
};

struct patch_parts {
    struct patch_span *spans;
    struct patch_edit *edits;
    uint32_t *fixups;     /* see arch/rewriter.h */
    uint8_t *trampolines; /* their first word is for the address of the hook */
};

static inline struct patch_parts patch_plan_parts(struct patch_plan *plan)
{
    struct patch_parts parts = {(struct patch_span *)(plan + 1)};
    parts.edits = (struct patch_edit *)(parts.spans + plan->span_count);
    parts.fixups = (uint32_t *)(parts.edits + plan->edit_count);
    parts.trampolines = (uint8_t *)(parts.fixups + plan->fixup_count);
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
