#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of addresses. */
struct range {
    uint64_t start, end; /* the end is exclusive */
};

static inline bool range_holds(struct range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}
