/* Decides where a file's functions are entered: the places where arriving is a call. Split-off
 * parts, linker stubs, signal stubs and code that has no caller are none. */
#pragma once

#include "binary/names/symbols.h"
#include "binary/rows/row_sources.h"
#include "trace/patch/survey.h"

/* Why a function is left out. */
enum omission {
    OMISSION_NONE,
    OMISSION_UNSURE,
    OMISSION_IMMOVABLE,
    OMISSION_LOOP,
    OMISSION_NO_ROOM,
    OMISSION_COUNT,
};

struct entry {
    uint64_t start, end;
    enum omission omission;
};

struct entries {
    VECTOR(struct entry) list; /* by address */
};

void entries_find(struct entries *entries, const struct survey *survey,
                  const struct symbol_table *symbols, struct inference *inference);

/* Whether the compiler left room for patches in the file: -fpatchable-function-entry. */
bool entries_are_prepared(const struct elf_file *file);

/* Keeps only the functions that have such room. */
void entries_keep_prepared(struct entries *entries, const struct elf_file *file);

/* Whether a leap to the entry comes from the function itself, and so is no call. */
bool entry_loops_by(const struct entry *entry, const struct entries *entries,
                    const struct survey *survey, const struct leap *leap);
