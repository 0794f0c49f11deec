#pragma once

#include "arch/decoder.h"

extern const struct decoder decoder_s390x;

char *s390x_text(const uint8_t *bytes, size_t size, uint64_t address,
                 const struct operand_namer *namer);
