/* The layout of a packed table, which its reader and its writer share.
 * docs/internals/packed-table.md is the specification. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define PACKED_MAGIC "BSTB"

/* Where a binary has its embedded table: the type of a program header, and a section's name. */
#define PT_BACKSTAY_TABLE 0x6b737462
#define PACKED_SECTION    ".backstay_table"

enum {
    PACKED_VERSION = 1,
    PACKED_MAGIC_SIZE = 4,
    PACKED_CHECKSUM_SIZE = 8, /* it comes last, so that a word can be loaded at any record */
    PACKED_MAX_FIELDS = 4,
    PACKED_MAX_FIELD_BITS = 32,
    PACKED_MAX_RECORD_BITS = 57, /* what one load yields at any bit position */
    PACKED_MAX_RUN = 14,         /* rows before a body */
    PACKED_SLOT_SIZE = 8,        /* the unit of a short rule's offset */
    PACKED_LENGTH_BITS = 4,      /* so that one load yields all the lengths of a run */
    PACKED_FORM_BITS = 2,
};

/* The arrays in the order of the file, each with the fields of its records. */
enum packed_array_name {
    PACKED_PAGES,     /* first entry */
    PACKED_ENTRIES,   /* offset in the page, token */
    PACKED_TOKENS,    /* run, state of the body, starts a function */
    PACKED_RUNS,      /* rows, first length, first step */
    PACKED_LENGTHS,   /* code units less one */
    PACKED_STEPS,     /* state */
    PACKED_STATES,    /* rule of the CFA, list, traits; numbered from 1, and 0 is a gap */
    PACKED_TRAITS,    /* return column, is a signal frame, is signed, origin */
    PACKED_LISTS,     /* rule, rest of the list; numbered from 1, and 0 is the empty list */
    PACKED_RULES,     /* form, column, base, operand */
    PACKED_SPELLINGS, /* byte */
    PACKED_ARRAY_COUNT,
};

enum packed_form {
    PACKED_SUM,     /* the operand is in slots, from the offset of the previous short rule */
    PACKED_LOAD,    /* likewise */
    PACKED_SPELLED, /* the operand is a position in the spellings */
};

static inline unsigned packed_field_count(enum packed_array_name name)
{
    static const uint8_t counts[PACKED_ARRAY_COUNT] = {1, 2, 3, 3, 1, 1, 3, 4, 2, 4, 1};
    return counts[name];
}

/* The width of a field that has the same in every table; 0 for the others. */
static inline unsigned packed_fixed_width(enum packed_array_name name, unsigned field)
{
    static const uint8_t widths[PACKED_ARRAY_COUNT][PACKED_MAX_FIELDS] = {
        [PACKED_LENGTHS] = {PACKED_LENGTH_BITS},
        [PACKED_RULES] = {PACKED_FORM_BITS, 8, 8},
        [PACKED_SPELLINGS] = {8},
    };
    return widths[name][field];
}

/* Each step is a bijection, so damage to one word always shows. */
static inline uint64_t packed_checksum(const uint8_t *bytes, size_t size)
{
    uint64_t sum = size, word;
    for (size_t at = 0; at < size; at += sizeof word) {
        word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        else
            memcpy(&word, bytes + at, size - at);
        sum = (sum ^ le64toh(word)) * 0x9e3779b97f4a7c15U;
        sum ^= sum >> 32;
    }
    return sum;
}
