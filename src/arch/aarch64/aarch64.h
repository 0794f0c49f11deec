#pragma once

#include "arch/arch.h"

extern const struct arch arch_aarch64;
