/* The formats that backstay knows but does not read. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum { FOREIGN_START_SIZE = 16 << 10 };

/* Fails if a file that starts so is in one. The error names it, and says how to convert it. */
MUST_CHECK struct error *foreign_refuse(struct cursor start);
