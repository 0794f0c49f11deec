/* What the archive's starter (bundle/starter.c) needs in assembly, since it has no C library. */
#pragma once

/* An even number, which keeps the stack aligned. */
#define STARTER_ADDED_WORDS 8

#ifndef __ASSEMBLER__

#include <stdint.h>

/* Returns a negated errno on failure. */
long starter_call(long a, long b, long c, long d, long e, long f, long number);

/* Called by the entry point. The process's first stack, which starts with argc, lies
 * STARTER_ADDED_WORDS above `stack`. Returns where to jump, with `stack` as the stack pointer. */
uintptr_t starter_main(uintptr_t *stack);

#endif
