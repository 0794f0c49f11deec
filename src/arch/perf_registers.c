#include "arch/perf_registers.h"

#include <elf.h>

#include "arch/aarch64/aarch64.h"
#include "base/macros.h"

enum { PC = -1, NONE = -2, PERF_AARCH64_VG = 46 };

/* DWARF numbers, by the kernel's. */
static const int8_t of_x86_64[] = {0,    3,    2,    1,    4, 5, 6,  7,  PC, NONE, NONE, NONE,
                                   NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
// clang-format off
static const int8_t of_aarch64[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                    11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                    22, 23, 24, 25, 26, 27, 28, 29, 30, 31, PC,
                                    [33 ... PERF_AARCH64_VG - 1] = NONE, AARCH64_VG};
// clang-format on
static const int8_t of_s390x[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,    9,  10, 11,
                                  12, 13, 14, 15, 16, 20, 17, 21, 18,   22, 19, 23,
                                  24, 28, 25, 29, 26, 30, 27, 31, NONE, PC};

static const struct numbering {
    uint16_t elf_machine;
    const int8_t *numbers;
    size_t count;
} numberings[] = {
    {EM_X86_64, of_x86_64, COUNT_OF(of_x86_64)},
    {EM_AARCH64, of_aarch64, COUNT_OF(of_aarch64)},
    {EM_S390, of_s390x, COUNT_OF(of_s390x)},
};

void perf_register_set(const struct arch *arch, struct registers *registers, unsigned bit,
                       uint64_t value)
{
    int8_t number = NONE;
    for (size_t i = 0; i < COUNT_OF(numberings); i++)
        if (numberings[i].elf_machine == arch->elf_machine && bit < numberings[i].count)
            number = numberings[i].numbers[bit];
    if (number != NONE)
        registers_set(arch, registers, number == PC ? arch->pc : number, value);
}
