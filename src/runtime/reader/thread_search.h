/* Finds a runtime's state through the thread that uses it. That needs no symbol and no thread-local
 * storage, and works however many states a program has.
 *
 * A function that calls setjmp keeps its variables in its frame, and each of these runtimes enters
 * its loop from such a function. Testing every word of the stack would take a read for each, so
 * only those are tested that lie near a *clue*, such as a return address into that function. */
#pragma once

#include "runtime/reader/interpreter.h"

enum {
    THREAD_SEARCH_DEPTH = 256 << 10, /* above the stack pointer */
    THREAD_SEARCH_REACH = 640,       /* on each side of a clue */
    THREAD_SEARCH_CLUES = 512,
};

struct thread_search {
    bool (*is_clue)(const struct thread_search *search, uint64_t word);
    /* Is given what may be pointers, with repeats. Returns true to end the search. */
    bool (*take)(struct thread_search *search, uint64_t pointer, uint64_t clue_address);
    struct glimpse *glimpse;
};

/* From the stack pointer up to `end`. Reads that fail in it do not count against the glimpse. */
void thread_search_run(struct thread_search *search, uint64_t end);

/* Whether the word could be a return address into one of the runtime's functions. */
bool thread_search_returns_to(const struct glimpse *glimpse, uint64_t word,
                              const struct runtime_symbol *functions, size_t count);

/* A loop keeps its place in a register, and stores it only now and then. Returns the value of the
 * last register that calls preserve and that points into the range; or 0. */
uint64_t thread_search_register(const struct glimpse *glimpse, uint64_t start, uint64_t end);
