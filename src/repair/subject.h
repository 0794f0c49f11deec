/* A file made ready for inference: what check, suggest and fix all start from. */
#pragma once

#include "binary/elf/member.h"
#include "binary/names/namer.h"
#include "binary/names/plt.h"
#include "infer/census.h"

/* Must not move while it is open. */
struct subject {
    struct elf_file *file, *debug;
    struct object_layout layout;
    struct symbol_table symbols;
    struct cfi_table eh_frame, debug_frame;
    struct code code;
    struct plt plt;
    struct namer *namer; /* opened when a name is first needed */
};

/* Release the subject also after a failure. Different subjects may be used by different threads. */
MUST_CHECK struct error *subject_open(struct subject *subject, const struct member *member);
void subject_deinit(struct subject *subject);

/* The function's name in folded stacks, or NULL if it has no symbol. The caller frees it. */
char *subject_symbol_name(struct subject *subject, uint64_t function_start);

/* The same, or else FILE+0xSTART. */
char *subject_function_name(struct subject *subject, uint64_t function_start);

/* The innermost source line of an address, with `line` 0 if unknown. Lasts until the next call. */
struct place subject_source(struct subject *subject, uint64_t link_address);

/* Whether every instruction has a row. It may, although the verdict on its CFI is undecided. */
bool subject_function_is_covered(const struct function *function);

/* Makes an inferred row fit for other unwinders. */
void subject_adapt_row(const struct subject *subject, struct row *row);

/* The instruction at an address in `text`. Its effects go into the caller's array. */
struct instruction subject_decode(const struct subject *subject, uint64_t link_address,
                                  struct effect effects[INSTRUCTION_MAX_EFFECTS]);
