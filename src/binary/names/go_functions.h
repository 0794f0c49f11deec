/* The table of functions that the Go runtime needs for itself, and that stripping therefore leaves.
 * The formats of Go 1.18 and later are known. */
#pragma once

#include "base/cursor.h"
#include "binary/names/symbols.h"

/* Sizes and offsets that differ between the formats. */
struct go_format {
    uint32_t magic;
    uint8_t record_size;
    uint8_t call_size, call_name, call_site; /* of an inlined call */
};

struct go_functions {
    size_t count; /* 0 for a file without such a table */
    const struct go_format *format;
    struct cursor names, units, files, values, functions;
    uint64_t text_start;
    uint8_t instruction_unit;
};

/* Offsets in a function's record, whose fields have 32 bits. */
enum go_field {
    GO_NAME = 4,
    GO_STACK_DEPTHS = 16, /* these three are offsets of lists of values */
    GO_FILES = 20,
    GO_LINES = 24,
    GO_LIST_COUNT = 28, /* of further such offsets, which follow the record */
    GO_UNIT = 32,
};

struct go_functions go_functions_read(const struct elf_file *file);

/* "" if the entry is corrupt. */
const char *go_functions_name(const struct go_functions *table, size_t index);

/* Whether it moves the stack pointer in a way that its list of stack depths does not follow. */
bool go_functions_writes_sp(const struct go_functions *table, size_t index);

/* False if the entry is corrupt or describes no code. */
bool go_functions_get(const struct go_functions *table, size_t index, struct symbol *symbol);

/* The record of the function that starts at the address, and all that follows; or a failed cursor.
 */
struct cursor go_functions_record(const struct go_functions *table, uint64_t start);

static inline struct cursor go_skip(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor;
}

/* 0 past the end. */
static inline uint32_t go_u32_at(struct cursor cursor, uint64_t offset)
{
    cursor_take(&cursor, offset);
    return cursor_u32(&cursor);
}

/* Reads a list of values: pairs of a change, and the length of code for which it then holds. */
struct go_values {
    int32_t value;
    uint64_t end; /* of the code that has the value, from the function's start */

    struct cursor pairs;
    uint8_t instruction_unit;
};

enum { GO_LONGEST_PAIR = 10 };

/* `list` is its offset, or 0 for none. No more than `most_bytes` of it will be read. */
struct go_values go_values_open(const struct go_functions *table, uint32_t list,
                                uint64_t most_bytes);

/* Goes on to the first or the next value. False after the last. */
bool go_values_next(struct go_values *values);

/* The text that starts at an offset in the names or the files; "" if none does. */
const char *go_text_at(struct cursor texts, uint32_t offset);
