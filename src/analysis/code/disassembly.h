/* The instructions of one binary, read a function at a time and kept. All text is printable. */
#pragma once

#include "base/string_pool.h"
#include "binary/binary.h"

enum { DISASSEMBLY_MAX_PIECE_MIB = 4 };

struct disassembled {
    uint64_t link_address;
    uint64_t target;            /* of a direct jump or call, or 0 */
    const struct place *places; /* outermost first; equal neighbours share them */
    uint32_t place_count;       /* at least 1 */
    uint8_t size;
    bool is_call;
};

/* One run of code: a function, or a part that the compiler split off. */
struct piece {
    uint64_t start, end;
    const char *name; /* of the function, with the part's suffix, such as "parse.cold" */
    uint8_t *bytes;
    VECTOR(struct disassembled) instructions;
};

/* Set the first two and zero the rest. */
struct disassembly {
    struct binary *binary;       /* owned; its machine must have a decoder */
    struct string_pool *strings; /* keeps the text */
    VECTOR(struct piece *) pieces;
    struct map by_start;
    struct arena places;
};

/* The piece that holds an address. NULL if its extent is unknown or over the limit. */
const struct piece *disassembly_piece(struct disassembly *disassembly, uint64_t link_address);

/* As the GNU assembler takes it. */
const char *disassembly_text(struct disassembly *disassembly, const struct piece *piece,
                             const struct disassembled *instruction);

/* The function that a symbol or a stub puts at an address, or NULL. Reads no DWARF. */
const char *disassembly_function_at(struct disassembly *disassembly, uint64_t link_address);

/* Such as "parse", "parse.cold+0x1c" or "libx.so+0x1040". */
const char *disassembly_name_address(struct disassembly *disassembly, uint64_t link_address);

/* Accepts a zeroed one. */
void disassembly_deinit(struct disassembly *disassembly);
