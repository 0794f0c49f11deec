/* What code inside other programs must know of the host when it is compiled. Each architecture's
 * traits.h defines:
 *
 * HOST_CALL_PUSHES        a call puts the return address on the stack, not in a register
 * HOST_HAS_EXACT_USER_TIME
 *                         every kernel measures time in user mode, instead of counting ticks
 * HOST_LARGEST_PAGE       the largest page size that a kernel may have
 * HOST_JUMP_REACH         how far a patch's jump goes either way
 * HOST_FAR_JUMP_SIZE      0 if jumps cannot overlap the next instruction: see host_jumps.h
 * host_plain_address(a)   a saved return address without its authentication code
 * host_has_shadow_stack() the processor checks this thread's returns against a stack of its own
 * host_has_vector_length()
 *                         the processor has the register `vector_length` of struct arch; asks libc
 * host_vector_length()    this thread's value of it, only if so
 * hook_ticks()            a fast clock, steady and the same on all processors, in its own unit
 * hook_increment(counter) adds one so that no signal can split it; not for two threads
 * hook_replace_pair(pair, expected, fresh)
 *                         replaces 16 aligned bytes at once, for all threads, if they are still as
 *                         expected */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined __x86_64__
#include "arch/x86_64/traits.h"
#elif defined __aarch64__
#include "arch/aarch64/traits.h"
#elif defined __s390x__
#include "arch/s390x/traits.h"
#else
#error "this machine needs a port: see docs/internals/porting.md"
#endif
