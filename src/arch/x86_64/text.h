#pragma once

#include "arch/decoder.h"

/* The decoder's `print`, in AT&T syntax. */
char *x86_text(const uint8_t *bytes, size_t size, uint64_t address,
               const struct operand_namer *namer);
