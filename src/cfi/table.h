/* A CFI section with an index by address: that of .eh_frame_hdr, or one built by reading the
 * section once. Only building an index allocates; rows are decoded when they are asked for. */
#pragma once

#include "cfi/entry.h"

/* What an .eh_frame_hdr says. */
struct cfi_header {
    uint64_t link_address;
    uint64_t eh_frame_address;
    const uint8_t *pairs; /* NULL if it has no index that can be bisected in place */
    size_t pair_count;
};

/* Must not move once it is in use: FDEs point at its section. */
struct cfi_table {
    struct cfi_section section;
    size_t count;         /* of FDEs */
    size_t corrupt_count; /* of entries that were left out, without a header */
    struct cfi_header header;
    struct cfi_index_entry *index; /* our own, in place of the header's */
};

/* `section` holds the bytes of the .eh_frame_hdr. */
enum cfi_status cfi_read_header(const struct cfi_section *section, struct cfi_header *header);

/* The header may be NULL. The bytes of both must outlive the table. Without a header, corrupt FDEs
 * are left out. A zeroed table is empty. */
enum cfi_status cfi_table_init(struct cfi_table *table, const struct cfi_section *section,
                               const struct cfi_header *header);
void cfi_table_deinit(struct cfi_table *table);

/* Takes void FDEs out of the index, where a lookup has to pass them one by one. */
enum cfi_status cfi_table_drop_void_fdes(struct cfi_table *table);

/* FDEs have positions from 0 to `count`, in the order of their addresses. */
uint64_t cfi_table_start(const struct cfi_table *table, size_t position);
enum cfi_status cfi_table_fde(const struct cfi_table *table, size_t position, struct fde *fde);

/* The position of the first FDE that starts after the address; `count` if there is none. */
size_t cfi_table_after(const struct cfi_table *table, uint64_t link_address);

enum cfi_status cfi_table_find_fde(const struct cfi_table *table, uint64_t link_address,
                                   struct fde *fde);
enum cfi_status cfi_table_find_row(const struct cfi_table *table, uint64_t link_address,
                                   struct row *row);
