/* For an agent that has the library built in, and must account for its memory. */
#pragma once

#include <backstay.h>

/* The size of the mapping that starts at the handle. */
size_t backstay_extent(const struct backstay *backstay);
