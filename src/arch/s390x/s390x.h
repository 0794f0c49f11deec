#pragma once

#include "arch/arch.h"

extern const struct arch arch_s390x;

bool s390x_ends_with_call(const uint8_t *code, size_t size);

struct plt_stub s390x_read_plt_stub(const uint8_t *bytes, size_t size, uint64_t link_address);

const char *s390x_relocate(const struct relocation *relocation);
