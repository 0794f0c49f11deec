#pragma once

#include <stdint.h>

/* Of addresses. */
struct range {
    uint64_t start, end; /* the end is exclusive */
};
