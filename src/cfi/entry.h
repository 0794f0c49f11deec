/* The entries of .eh_frame and .debug_frame: a CIE holds what many functions share, and an FDE
 * describes one range of code. Nothing here allocates; results point into the section's bytes. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

/* The bytes before an entry's instructions. With a bound, reading an FDE takes constant time. */
enum { CFI_MAX_HEAD_SIZE = 256 };

enum cfi_status {
    CFI_OK,
    CFI_NONE, /* nothing there, or nothing more */
    CFI_TRUNCATED,
    CFI_NO_FDE,
    CFI_BAD_CIE_POINTER,
    CFI_BAD_VERSION,
    CFI_BAD_AUGMENTATION,
    CFI_BAD_ENCODING,
    CFI_BAD_OPERATION,
    CFI_BAD_STATE,
    CFI_LONG_HEAD,
    CFI_TOO_LARGE,
    CFI_NO_MEMORY,
};

/* Completes "the entry ...". */
const char *cfi_status_text(enum cfi_status status);

enum cfi_format { CFI_EH_FRAME, CFI_DEBUG_FRAME };

struct cfi_section {
    enum cfi_format format;
    const struct arch *arch;
    const uint8_t *bytes;
    size_t size;
    uint64_t link_address;
    uint64_t text_base, data_base; /* for DW_EH_PE_textrel and DW_EH_PE_datarel */
};

struct cie {
    size_t offset; /* in the section */
    uint64_t code_alignment;
    int64_t data_alignment;
    uint8_t return_column;
    bool has_b_key, has_tagged_stack;                              /* on aarch64 */
    uint8_t address_encoding, lsda_encoding, personality_encoding; /* DW_EH_PE_* */
    uint8_t segment_size;
    bool has_augmentation_data;
    bool is_signal_frame;
    uint64_t personality; /* the routine's address, or with DW_EH_PE_indirect that of a pointer */
    struct cursor instructions;
};

struct fde {
    const struct cfi_section *section;
    size_t offset; /* in the section */
    struct cie cie;
    uint64_t start, end; /* link-time addresses */
    uint64_t lsda;       /* the language's exception table, or 0 */
    struct cursor instructions;
};

/* Whether it describes no code. Linkers leave the FDEs of discarded functions at address 0. */
static inline bool fde_is_void(const struct fde *fde)
{
    return !fde->start || fde->start == fde->end;
}

/* Reads the first FDE at or after `*offset`, and moves that past it. After a fault, too, `*offset`
 * has moved on and `fde->offset` says where the fault is. */
enum cfi_status cfi_next_fde(const struct cfi_section *section, size_t *offset, struct fde *fde);

/* The same for the one entry at `*offset`; CFI_NONE if that is a CIE or a terminator. */
enum cfi_status cfi_read_fde(const struct cfi_section *section, size_t *offset, struct fde *fde);

/* A cursor from an offset to the end of the section. */
static inline struct cursor cfi_cursor(const struct cfi_section *section, size_t offset)
{
    struct cursor cursor = cursor_over(section->bytes, section->size, section->arch->big_endian);
    cursor_take(&cursor, offset);
    return cursor;
}

/* Reads a pointer in a DW_EH_PE_* encoding, with a cursor into the section; an unknown encoding
 * fails the cursor. Does not follow DW_EH_PE_indirect. */
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
                          uint8_t encoding, uint64_t function_start);
