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

/* Whether a counted function's calls are timed, or else why not. */
enum entry_timing {
    ENTRY_NOT_ASKED,
    ENTRY_TIMED,
    ENTRY_EXITS_UNKNOWN,
    ENTRY_EXIT_CRAMPED,
    ENTRY_TIMINGS
};

struct entry {
    uint64_t start, end;
    enum omission omission;
    enum entry_timing timing;
};

struct entries {
    VECTOR(struct entry) list; /* by address */
};

void entries_find(struct entries *entries, const struct survey *survey,
                  const struct symbol_table *symbols, struct inference *inference);

enum entry_frame { FRAME_UNKNOWN, FRAME_FRESH, FRAME_OTHER };

/* Whether the stack at an address is as a call leaves it. */
enum entry_frame entries_frame_at(const struct code *code, struct inference *inference,
                                  uint64_t address);

/* Whether the compiler left room for patches in the file: -fpatchable-function-entry. */
bool entries_are_prepared(const struct elf_file *file);

/* Keeps only the functions that have such room. */
void entries_keep_prepared(struct entries *entries, const struct elf_file *file);

/* Whether a leap to the entry comes from the function itself, and so is no call. */
bool entry_loops_by(const struct entry *entry, const struct entries *entries,
                    const struct survey *survey, const struct leap *leap);
