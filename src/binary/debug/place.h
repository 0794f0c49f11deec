#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What the symbol table calls the function at an address. */
struct symbol_name {
    const char *function; /* or NULL */
    bool is_shared;       /* the same code has another name too */
};

/* One function at an address. */
struct place {
    const char *function; /* demangled, with no parameter list or symbol version */
    const char *file;     /* or "" */
    uint32_t line;        /* or 0 */
};
