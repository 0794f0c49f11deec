#pragma once

#include "arch/rewriter.h"

extern const struct rewriter rewriter_aarch64;
