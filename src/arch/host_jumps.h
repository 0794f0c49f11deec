/* Writes jumps into the code of the running process. These call nothing, not even memcpy: libc may
 * be what they are patching. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    /* A little under the true reach: shifted by a byte, as an overlap does, it is still positive.
     */
    HOST_JUMP_REACH = 0x7f7f0000,
    HOST_FAR_JUMP_SIZE = 14,
};

void host_write_jump(uint8_t *at, uintptr_t target);

/* Reaches any address. */
void host_write_far_jump(uint8_t *at, uintptr_t target);

/* An overlapping jump changes only `size` bytes, and takes its distance from those that follow.
 * These two say where it would go, and write it. */
uintptr_t host_overlap_target(const uint8_t *at, unsigned size);
void host_write_overlap(uint8_t *at, unsigned size);

/* Whether some of the bytes from `start` to `end` read as a far conditional branch to the target.
 */
bool host_branches_to(uintptr_t start, uintptr_t end, uintptr_t target);
