#pragma once

#include "arch/arch.h"

extern const struct arch arch_s390x;

bool s390x_ends_with_call(const uint8_t *code, size_t size);

struct plt_stub s390x_read_plt_stub(const uint8_t *bytes, size_t size, uint64_t link_address);

bool s390x_is_in_linker_stub(const uint8_t *at, size_t before, size_t after);

const char *s390x_relocate(const struct relocation *relocation);

void s390x_read_core_note(const struct arch *arch, uint32_t type, struct cursor note,
                          struct registers *registers);
struct system_call s390x_find_system_call(struct cursor status, const uint8_t *at);

/* The floating-point registers, in the order of their DWARF numbers. */
static const uint8_t s390x_float_order[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};

/* Takes r0 to r15, and f0 to f15. */
static inline void s390x_take_registers(uint64_t pc, const void *general, const void *floating,
                                        struct registers *registers)
{
    uint64_t *value = mempcpy(registers->value, general, sizeof s390x_float_order * sizeof *value);
    for (size_t i = 0; i < sizeof s390x_float_order; i++)
        memcpy(value + i, (const uint64_t *)floating + s390x_float_order[i], sizeof *value);
    registers->pc = pc;
    registers->known = UINT32_MAX;
}
