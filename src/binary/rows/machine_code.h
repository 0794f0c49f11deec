/* Presents an ELF file to inference. */
#pragma once

#include "binary/names/symbols.h"
#include "infer/code.h"

/* Maps the file, and reads little of it. It needs loadable segments, and uses section headers if
 * there are any. The tables, which may be empty, and the file must outlive the code; the symbols
 * need not. Release the result with code_deinit, also after a failure. */
MUST_CHECK struct error *machine_code_load(struct elf_file *file,
                                           const struct symbol_table *symbols,
                                           const struct cfi_table *eh_frame,
                                           const struct cfi_table *debug_frame, struct code *code);
