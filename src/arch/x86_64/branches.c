/* Finds the opcodes that a distance of four bytes follows, wherever instructions may start. */
#include "arch/x86_64/branches.h"

#include <endian.h>
#include <string.h>

#include "base/macros.h"

enum { CALL = 0xe8, JUMP = 0xe9, JUMP_IF = 0x0f80, XBEGIN = 0xc7f8, DISTANCE_SIZE = 4 };

typedef uint8_t lanes __attribute__((vector_size(sizeof(uint64_t))));

/* Of eight bytes, the first in the lowest bits, marks each that ends such an opcode with a bit. */
static uint64_t mark_opcodes(uint64_t bytes, uint8_t before)
{
    lanes last = (lanes)bytes, first = (lanes)(bytes << 8 | before);
    return UINT64_C(0x0101010101010101) &
           (uint64_t)((last == CALL) | (last == JUMP) |
                      ((first == JUMP_IF >> 8) & ((last & 0xf0) == (JUMP_IF & 0xff))) |
                      ((first == XBEGIN >> 8) & (last == (XBEGIN & 0xff))));
}

void x86_guess_far_branches(const uint8_t *bytes, size_t size, uint64_t address,
                            branch_visitor *visit, void *context)
{
    size_t end = size - MIN(size, DISTANCE_SIZE);
    for (size_t start = 0; start < end; start += sizeof(lanes)) {
        uint64_t word = 0;
        if (LIKELY(end - start >= sizeof word))
            memcpy(&word, bytes + start, sizeof word);
        else
            memcpy(&word, bytes + start, end - start);
        uint64_t marks = mark_opcodes(le64toh(word), start ? bytes[start - 1] : 0);
        for (; marks; marks &= marks - 1) {
            size_t at = start + __builtin_ctzll(marks) / 8;
            uint32_t distance;
            memcpy(&distance, bytes + at + 1, sizeof distance);
            uint64_t next = address + at + 1 + DISTANCE_SIZE;
            visit(context, address + at, next + (int32_t)le32toh(distance), bytes[at] == CALL);
        }
    }
}

void x86_guess_taken_addresses(const uint8_t *bytes, size_t size, uint64_t address,
                               address_visitor *visit, void *context)
{
    enum { LEA = 0x8d, MODRM_WITHOUT_REG = 0xc7, RELATIVE = 0x05, SIZE = 2 + DISTANCE_SIZE };
    const uint8_t *end = bytes + size - MIN(size, SIZE - 1);
    for (const uint8_t *at = bytes; (at = memchr(at, LEA, end - at)); at++) {
        if ((at[1] & MODRM_WITHOUT_REG) != RELATIVE)
            continue;
        uint32_t distance;
        memcpy(&distance, at + 2, sizeof distance);
        uint64_t here = address + (at - bytes);
        visit(context, here, here + SIZE + (int32_t)le32toh(distance));
    }
}
