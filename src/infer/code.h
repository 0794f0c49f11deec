/* What inference may know of a file: its bytes, and hints of where functions are. All addresses
 * are link-time addresses. binary/rows/machine_code.h makes one from an ELF file.
 *
 * A call or jump to an address outside `text` goes to an unknown function that keeps the ABI. That
 * is how an object file's undefined symbols should appear. */
#pragma once

#include "arch/decoder.h"
#include "base/range.h"
#include "base/vector.h"
#include "cfi/table.h"
#include "infer/decoded_text.h"

struct code_bytes {
    uint64_t start, end;
    const uint8_t *bytes;
};

enum { CODE_TABLES = 2 };

struct code {
    const struct arch *arch;
    const struct decoder *decoder;
    VECTOR(struct code_bytes) text;   /* where instructions may be; sorted and disjoint */
    VECTOR(struct code_bytes) loaded; /* where tables may be */
    VECTOR(struct range) symbols;     /* of functions; sorted, disjoint, and empty if unsized */
    VECTOR(struct range) stubs;       /* the linker's */
    VECTOR(uint64_t) start_files;     /* functions that the toolchain adds to every file */
    uint64_t entry_point;             /* or 0 */
    bool is_fixed; /* it runs at its link-time addresses, so numbers can be such */

    /* The file's own CFI, the preferred table first; never NULL. Inference takes from it only the
     * bounds of functions and their landing pads. Its rows serve the comparison alone. */
    const struct cfi_table *tables[CODE_TABLES];

    /* Whether the bytes may still be touched. Lazy inference asks before it does. */
    bool (*is_readable)(void *owner);
    /* Tells of each address that a relocation gives. Few functions make inference ask. */
    void (*list_pointers)(void *owner, void (*add)(void *list, uint64_t address), void *list);
    void *owner;

    const struct decoded_text *decoded; /* may be NULL */
};

/* The part of `text` that holds the address, or NULL. */
const struct code_bytes *code_text_at(const struct code *code, uint64_t address);

/* Decodes the instruction at an address in a part of `text`. */
static inline void code_decode(const struct code *code, const struct code_bytes *part,
                               uint64_t address, struct instruction *instruction,
                               struct effect effects[INSTRUCTION_MAX_EFFECTS])
{
    enum { USUAL_EFFECTS = 2 }; /* copying these is quicker than asking how many there are */
    const struct decoded *known = code->decoded ? decoded_text_at(code->decoded, address) : NULL;
    if (!known)
        return code->decoder->decode(part->bytes + (address - part->start), part->end - address,
                                     address, instruction, effects);
    *instruction = known->instruction;
    memcpy(effects, known->effects, USUAL_EFFECTS * sizeof *effects);
    if (instruction->effect_count > USUAL_EFFECTS)
        memcpy(effects, known->effects, instruction->effect_count * sizeof *effects);
}

/* The pages that registers hold, while code is read straight through. Zeroed, there are none. */
struct pages {
    uint64_t holders; /* a bit for each register */
    uint64_t of[TRACKED_REGISTERS];
};

/* The address that an instruction puts into a register, or 0. It must be given each in turn. */
uint64_t code_taken_address(const struct code *code, struct pages *pages,
                            const struct instruction *instruction, const struct effect *effects);

/* A cursor from the address to the end of its loaded bytes; empty if there are none. */
struct cursor code_cursor(const struct code *code, uint64_t address);

/* Linkers list empty FDEs, and leave those of discarded functions at address 0. */
static inline bool code_fde_is_void(const struct fde *fde)
{
    return fde->start == fde->end || fde->start == 0;
}

/* The FDE that covers the address, from the first table that has one. */
bool code_fde_at(const struct code *code, uint64_t address, struct fde *fde);

void code_deinit(struct code *code);
