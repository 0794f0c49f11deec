/* A file made ready for inference: what check, suggest and fix all start from. */
#pragma once

#include "binary/elf/member.h"
#include "binary/names/namer.h"
#include "binary/names/plt.h"
#include "infer/function_list.h"

/* Must not move while it is open. */
struct code_file {
    struct elf_file *file, *debug;
    struct object_layout layout;
    struct symbol_table symbols;
    struct cfi_table eh_frame, debug_frame;
    struct code code;
    struct plt plt;
    struct namer *namer; /* opened when a name is first needed */
};

/* Release the file also after a failure. Different files may be used by different threads. */
MUST_CHECK struct error *code_file_open(struct code_file *input, const struct member *member);
void code_file_deinit(struct code_file *input);

/* The function's name in folded stacks, or NULL if it has no symbol. The caller frees it. */
char *code_file_symbol_name(struct code_file *input, uint64_t function_start);

/* The same, or else FILE+0xSTART. */
char *code_file_function_name(struct code_file *input, uint64_t function_start);

/* The innermost source line of an address, with `line` 0 if unknown. Lasts until the next call. */
struct place code_file_source(struct code_file *input, uint64_t link_address);

/* Makes an inferred row fit for other unwinders. */
void code_file_adapt_row(const struct code_file *input, struct row *row);

/* The instruction at an address in `text`. Its effects go into the caller's array. */
struct instruction code_file_decode(const struct code_file *input, uint64_t link_address,
                                    struct effect effects[INSTRUCTION_MAX_EFFECTS]);

/* How a jump within the function names its target. */
enum listing_style { LISTING_ADDRESSES, LISTING_LABELS };

/* The label of an address, unique within its section. The caller frees it. */
char *code_file_label(const struct code_file *input, uint64_t link_address);

/* The instruction at an address of the function, with names where the bytes have addresses, and
 * safe for a terminal. The caller frees it. */
char *code_file_instruction_text(struct code_file *input, const struct function *function,
                                 uint64_t link_address, enum listing_style style);
