/* An ELF file, opened for inference. */
#pragma once

#include "binary/elf/frame_tables.h"
#include "binary/rows/machine_code.h"

/* Must not move. */
struct subject {
    struct elf_file *file;
    struct cfi_table eh_frame, debug_frame, empty;
    struct code code;
};

enum subject_cfi { WITH_CFI, WITHOUT_CFI };

/* Without its CFI, inference learns from the file not even where functions start. Ends the program
 * if the file cannot be read. */
static inline void subject_init(struct subject *subject, const char *path, enum subject_cfi cfi)
{
    *subject = (struct subject){0};
    AUTO(symbol_table_deinit) struct symbol_table symbols = {0};
    struct error *error = elf_file_open(path, &subject->file);
    if (!error) {
        symbol_table_add_elf(&symbols, subject->file);
        frame_table_load_eh(subject->file, &subject->eh_frame);
        frame_table_load_debug(subject->file, &subject->debug_frame);
        error = machine_code_load(
            subject->file, &symbols, cfi == WITH_CFI ? &subject->eh_frame : &subject->empty,
            cfi == WITH_CFI ? &subject->debug_frame : &subject->empty, &subject->code);
    }
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        exit(EXIT_FAILURE);
    }
}

static inline void subject_deinit(struct subject *subject)
{
    code_deinit(&subject->code);
    cfi_table_deinit(&subject->eh_frame);
    cfi_table_deinit(&subject->debug_frame);
    elf_file_close(subject->file);
}
