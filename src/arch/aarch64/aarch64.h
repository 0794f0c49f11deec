#pragma once

#include "arch/arch.h"

enum { AARCH64_VG = 46 }; /* the DWARF number of an SVE vector's size in words */

extern const struct arch arch_aarch64;

bool aarch64_ends_with_call(const uint8_t *code, size_t size);

struct plt_stub aarch64_read_plt_stub(const uint8_t *bytes, size_t size, uint64_t link_address);

bool aarch64_is_in_linker_stub(const uint8_t *at, size_t before, size_t after);

const char *aarch64_relocate(const struct relocation *relocation);

void aarch64_read_core_note(const struct arch *arch, uint32_t type, struct cursor note,
                            struct registers *registers);
struct system_call aarch64_find_system_call(struct cursor status, const uint8_t *at);
