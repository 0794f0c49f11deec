/* This process's memory, for a walk that must not fault wherever a corrupt stack leads it. The
 * kernel is asked about each page first; its answers are kept only for the thread's own stack.
 * All but own_memory_init is safe in a signal handler, and keeps errno. */
#pragma once

#include "unwind/memory.h"

enum { SMALLEST_PAGE = 4096 };

/* What is known of the main thread's stack. */
struct own_memory {
    uint64_t main_top, main_limit;
};

void own_memory_init(struct own_memory *own);

/* Opens a window for a walk that starts at a stack pointer, which need not be valid. */
void own_memory_open(struct own_memory *own, uint64_t sp, struct memory *memory);

bool own_memory_is_readable(uint64_t address);
