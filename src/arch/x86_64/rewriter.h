#pragma once

#include "arch/rewriter.h"

extern const struct rewriter rewriter_x86_64;
