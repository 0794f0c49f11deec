/* What inference knows of the contents of a register or a stack slot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT, /* the number */
    VALUE_ENTRY,    /* what the register `tag` held when the function was entered */
    VALUE_STACK,    /* the address `number` bytes above the anchor `tag` */
};

/* An anchor is an address on the stack: the CFA, or one that is a secret until the code runs, such
 * as that of a realigned frame. Those get the tag of the place in the code that makes them. */
enum { ANCHOR_CFA = 0, VALUE_KIND_BITS = 2, VALUE_TAG_BITS = 22 };
enum { VALUE_NUMBER_SHIFT = VALUE_KIND_BITS + VALUE_TAG_BITS };

/* One word, because states are copied and compared all the time. A zeroed value is unknown. */
struct value {
    uint64_t bits;
};

static inline struct value value_new(enum value_kind kind, uint32_t tag, int64_t number)
{
    return (struct value){kind | tag << VALUE_KIND_BITS | (uint64_t)number << VALUE_NUMBER_SHIFT};
}

static inline enum value_kind value_kind(struct value value)
{
    return value.bits & ((1 << VALUE_KIND_BITS) - 1);
}

static inline uint32_t value_tag(struct value value)
{
    return value.bits >> VALUE_KIND_BITS & ((1 << VALUE_TAG_BITS) - 1);
}

static inline int64_t value_number(struct value value)
{
    return (int64_t)value.bits >> VALUE_NUMBER_SHIFT;
}

static inline struct value value_entry(unsigned column)
{
    return value_new(VALUE_ENTRY, column, 0);
}

static inline struct value value_stack(uint32_t anchor, int64_t offset)
{
    return value_new(VALUE_STACK, anchor, offset);
}

/* Unknown if the number does not fit. */
static inline struct value value_constant(int64_t number)
{
    struct value value = value_new(VALUE_CONSTANT, 0, number);
    return value_number(value) == number ? value : (struct value){0};
}

static inline bool value_equal(struct value a, struct value b)
{
    return a.bits == b.bits;
}

/* Whether they differ in their numbers at most. */
static inline bool value_comparable(struct value a, struct value b)
{
    return ((a.bits ^ b.bits) & ((1 << VALUE_NUMBER_SHIFT) - 1)) == 0;
}

static inline bool value_gives_cfa(struct value value)
{
    return value_comparable(value, value_stack(ANCHOR_CFA, 0));
}

/* Whether it can have a part in a row. */
static inline bool value_is_of_frame(struct value value)
{
    return value_kind(value) >= VALUE_ENTRY;
}

static inline struct value value_add(struct value value, uint64_t addend)
{
    if (value_kind(value) == VALUE_CONSTANT)
        return value_constant(value_number(value) + addend);
    if (value_kind(value) == VALUE_STACK)
        return (struct value){value.bits + (addend << VALUE_NUMBER_SHIFT)};
    return addend ? (struct value){0} : value;
}
