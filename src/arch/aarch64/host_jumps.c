#include "arch/host_jumps.h"

enum { BRANCH = 0x14000000, BRANCH_DISTANCE = 0x03ffffff, ADRP_DISTANCE = 0x60ffffe0 };

void host_write_jump(uint8_t *at, uintptr_t target)
{
    *(volatile uint32_t *)at = BRANCH | ((target - (uintptr_t)at) / 4 & BRANCH_DISTANCE);
    __builtin___clear_cache((char *)at, (char *)at + sizeof(uint32_t));
}

/* The instruction is a b, which counts in words, or an adrp, which counts in units of 4 KB and has
 * the low two bits apart. */
void host_add_distance(uint8_t *field, intptr_t distance)
{
    uint32_t *word = (uint32_t *)field;
    if ((*word & ~BRANCH_DISTANCE) == BRANCH) {
        *word = BRANCH | ((*word + distance / 4) & BRANCH_DISTANCE);
        return;
    }
    uint32_t pages = ((*word >> 5 << 2) | (*word >> 29 & 3)) + distance / 4096;
    *word = (*word & ~ADRP_DISTANCE) | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
}

/* No conditional branch reaches far enough for a compiler to aim it at another section. */
bool host_branches_to(uintptr_t start, uintptr_t end, uintptr_t target)
{
    (void)start, (void)end, (void)target;
    return false;
}
