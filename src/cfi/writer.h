/* Writes an .eh_frame, and the .eh_frame_hdr that indexes it. Every pointer in them is relative, so
 * they need no relocation. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "cfi/entry.h"
#include "cfi/plan.h"

struct cfi_writer {
    struct buffer frames; /* the .eh_frame */
    struct buffer header; /* the .eh_frame_hdr, once finished */
    uint64_t link_address, header_link_address;

    const struct arch *arch;
    struct buffer entry_rules; /* the instructions of our own CIEs */
    VECTOR(struct cie) cies;   /* each with its offset in `frames` */
    struct map cies_by_hash;
    VECTOR(struct cfi_written_fde) fdes;
    bool is_out_of_reach;
};

/* `link_address` is where the .eh_frame will be, aligned to a word. */
void cfi_writer_init(struct cfi_writer *writer, const struct arch *arch, uint64_t link_address);
void cfi_writer_deinit(struct cfi_writer *writer);

/* Copies an FDE with its instructions as they are, which must not include DW_CFA_set_loc. Its
 * section must outlive the writer. */
void cfi_writer_copy(struct cfi_writer *writer, const struct fde *fde);

/* Adds an FDE with new rows, planned from the architecture's entry row. */
void cfi_writer_add(struct cfi_writer *writer, uint64_t start, uint64_t end,
                    const struct cfi_plan *plan);

/* The same in place of an old FDE, whose range, personality routine and LSDA it keeps. */
void cfi_writer_replace(struct cfi_writer *writer, const struct fde *old,
                        const struct cfi_plan *plan);

/* Ends the .eh_frame, and writes the header for the address that follows it. Fails if anything
 * that they point at is more than 2 GiB away. */
MUST_CHECK struct error *cfi_writer_finish(struct cfi_writer *writer);
