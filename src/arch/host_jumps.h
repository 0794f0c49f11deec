/* Writes jumps into the code of the running process. These call nothing, not even memcpy: libc may
 * be what they are patching. */
#pragma once

#include "arch/host_traits.h"

void host_write_jump(uint8_t *at, uintptr_t target);

/* Adds a number of bytes, which is a number of pages, to the distance in a trampoline's fixup. */
void host_add_distance(uint8_t *field, intptr_t distance);

/* Whether some of the bytes from `start` to `end` read as a far conditional branch to the target.
 */
bool host_branches_to(uintptr_t start, uintptr_t end, uintptr_t target);

/* The rest exists only where HOST_FAR_JUMP_SIZE is not 0. */

/* Reaches any address. */
void host_write_far_jump(uint8_t *at, uintptr_t target);

/* An overlapping jump changes only `size` bytes, and takes its distance from those that follow.
 * These two say where it would go, and write it. */
uintptr_t host_overlap_target(const uint8_t *at, unsigned size);
void host_write_overlap(uint8_t *at, unsigned size);
