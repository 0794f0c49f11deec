#include "arch/host_jumps.h"

/* brcl, whose distance is in halfwords from its start. */
struct __attribute__((packed, may_alias)) long_branch {
    uint16_t opcode;
    int32_t distance;
};

enum { BRCL = 0xc004, ALWAYS = 0xf0 };

void host_write_jump(uint8_t *at, uintptr_t target)
{
    volatile struct long_branch *branch = (struct long_branch *)at;
    branch->distance = (intptr_t)(target - (uintptr_t)at) / 2;
    branch->opcode = BRCL | ALWAYS;
}

/* All instructions with a long distance have it in the same place. */
void host_add_distance(uint8_t *field, intptr_t distance)
{
    struct long_branch *instruction = (struct long_branch *)field;
    instruction->distance = (uint32_t)instruction->distance + distance / 2;
}

bool host_branches_to(uintptr_t start, uintptr_t end, uintptr_t target)
{
    for (uintptr_t at = start; at + sizeof(struct long_branch) <= end; at += 2) {
        const struct long_branch *branch = (const struct long_branch *)at;
        if ((branch->opcode & ~ALWAYS) == BRCL && branch->opcode != (BRCL | ALWAYS) &&
            at + 2L * branch->distance == target)
            return true;
    }
    return false;
}
