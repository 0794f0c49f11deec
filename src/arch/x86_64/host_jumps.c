#include "arch/host_jumps.h"

enum {
    JUMP = 0xe9,
    JUMP_SIZE = 5,
    IDLE_PREFIX = 0x48,
    JUMP_BY_NEXT_WORD = 0x25ff, /* jmp *0(%rip) */
};

static void write_number(volatile uint8_t *at, uint64_t number, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        at[i] = number >> 8 * i;
}

void host_write_jump(uint8_t *at, uintptr_t target)
{
    write_number(at, (target - (uintptr_t)at - JUMP_SIZE) << 8 | JUMP, JUMP_SIZE);
}

void host_add_distance(uint8_t *field, intptr_t distance)
{
    uint32_t old;
    __builtin_memcpy(&old, field, sizeof old);
    write_number(field, old + distance, sizeof old);
}

void host_write_far_jump(uint8_t *at, uintptr_t target)
{
    write_number(at, JUMP_BY_NEXT_WORD, HOST_FAR_JUMP_SIZE - sizeof target);
    write_number(at + HOST_FAR_JUMP_SIZE - sizeof target, target, sizeof target);
}

uintptr_t host_overlap_target(const uint8_t *at, unsigned size)
{
    int32_t distance;
    __builtin_memcpy(&distance, at + size, sizeof distance);
    return (uintptr_t)at + size + sizeof distance + distance;
}

void host_write_overlap(uint8_t *at, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        write_number(at + i, i + 1 < size ? IDLE_PREFIX : JUMP, 1);
}

bool host_branches_to(uintptr_t start, uintptr_t end, uintptr_t target)
{
    struct __attribute__((packed, may_alias)) branch {
        uint8_t escape, opcode;
        int32_t distance;
    };
    for (uintptr_t next = start + sizeof(struct branch); next <= end; next++) {
        const struct branch *branch = (const struct branch *)next - 1;
        if (branch->escape == 0x0f && (branch->opcode & 0xf0) == 0x80 &&
            next + branch->distance == target)
            return true;
    }
    return false;
}
