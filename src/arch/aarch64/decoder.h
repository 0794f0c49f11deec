#pragma once

#include "arch/decoder.h"

extern const struct decoder decoder_aarch64;
