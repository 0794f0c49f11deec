/* The sources of rows of one ELF file, whose machine must be known. Each is read when it is first
 * needed. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/rows/go_frames.h"
#include "binary/rows/sframe_table.h"
#include "cfi/packed.h"
#include "infer/inference.h"

/* Set `file` and zero the rest. Must not move, nor outlive the file. */
struct row_sources {
    struct elf_file *file;
    bool has_read_eh, has_read_debug, has_read_sframe, has_read_go, has_read_packed, has_read_code;
    struct cfi_table eh_frame, debug_frame;
    struct elf_file *debug_file; /* if .debug_frame had to be looked for there */
    struct sframe_table sframe;
    struct error *sframe_error;
    struct go_frames go;
    struct packed_table packed;
    enum packed_status packed_status; /* PACKED_OK also if the file has none */
    struct code code;
    struct inference *inference; /* NULL if the code cannot be read */
    struct code bare_code;       /* borrows from `code` */
    struct inference *bare_inference;
};

void row_sources_deinit(struct row_sources *sources);

const struct cfi_table *row_sources_eh_frame(struct row_sources *sources);

/* The file's own, or else its separate debug file's. */
const struct cfi_table *row_sources_debug_frame(struct row_sources *sources);

const struct cfi_table *row_sources_sframe(struct row_sources *sources);

/* The embedded table; empty if there is none that can be read. */
const struct packed_table *row_sources_packed(struct row_sources *sources);

/* From the first of .eh_frame, .debug_frame, SFrame and Go's table that has one. */
enum cfi_status row_sources_find_fde(struct row_sources *sources, uint64_t link_address,
                                     struct fde *fde);

/* These two give NULL if the file's code cannot be read. */
const struct code *row_sources_code(struct row_sources *sources);
struct inference *row_sources_inference(struct row_sources *sources);

/* Inference that knows neither tables nor symbols, and so finds the subroutines inside what those
 * take for one function. NULL likewise. */
struct inference *row_sources_bare_inference(struct row_sources *sources);

/* Gives back the memory of the pages that inference has read. They return when it needs them. */
void row_sources_drop_pages(struct row_sources *sources);

/* False if nothing tells where the function that holds the address starts. */
bool row_sources_function_start(struct row_sources *sources, uint64_t link_address,
                                uint64_t *start);
