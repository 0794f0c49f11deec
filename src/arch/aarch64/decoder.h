#pragma once

#include "arch/decoder.h"

extern const struct decoder decoder_aarch64;

char *aarch64_text(const uint8_t *bytes, size_t size, uint64_t address,
                   const struct operand_namer *namer);
