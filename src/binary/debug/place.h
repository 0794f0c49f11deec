#pragma once

#include <stdint.h>

/* One function at an address. */
struct place {
    const char *function; /* demangled, with no parameter list or symbol version */
    const char *file;     /* or "" */
    uint32_t line;        /* or 0 */
};
