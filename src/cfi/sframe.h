/* Reads SFrame, versions 1 to 3. A row says only where the CFA, the return address and the frame
 * pointer are: of the other registers, SFrame knows nothing. Nothing here allocates. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

#define SFRAME_SEGMENT_TYPE 0x6474e554 /* PT_GNU_SFRAME */

enum sframe_status {
    SFRAME_OK,
    SFRAME_END, /* of a function's rows, or of a section's tables */
    SFRAME_BAD_MAGIC,
    SFRAME_BAD_VERSION,
    SFRAME_BAD_FLAGS,
    SFRAME_BAD_MACHINE,
    SFRAME_TRUNCATED,
    SFRAME_BAD_FUNCTION,
    SFRAME_BAD_ROW,
    SFRAME_TOO_MANY_ROWS,
};

/* Completes "the section ...". */
const char *sframe_status_text(enum sframe_status status);

struct sframe {
    const struct arch *arch;
    uint8_t version, flags, abi;
    int8_t fixed_fp_offset, fixed_return_offset; /* 0 if each row has its own */
    uint32_t function_count;
    uint64_t link_address, functions_link_address, end_link_address;
    uint64_t rows_left; /* that may still be read */
    struct cursor functions, rows;
    struct cursor rest; /* of the section, after this table */
};

/* Opens a section's first table. The bytes must outlive it. Rows repeat and functions may share
 * them, so its size does not bound their number: reading fails after `most_rows`. */
enum sframe_status sframe_open(struct sframe *sframe, const struct arch *arch, const void *bytes,
                               size_t size, uint64_t link_address, uint64_t most_rows);

/* Goes on to the next table: a linker that does not know the format leaves one for each object. */
enum sframe_status sframe_open_next(struct sframe *sframe);

struct sframe_function {
    uint64_t start, end;
    bool is_signal_frame;

    struct sframe *sframe;
    bool is_flexible;
    uint8_t address_size;
    uint32_t block_size; /* after which the rows repeat, as in a PLT; or 0 */
    uint32_t row_count, rows_read;
    uint64_t block_start;
    struct cursor first_row, rows;
};

/* The index is below `function_count`. Functions may be in any order. */
enum sframe_status sframe_function_at(struct sframe *sframe, uint32_t index,
                                      struct sframe_function *function);

/* The function's next row, which is never empty. */
enum sframe_status sframe_next_row(struct sframe_function *function, struct row *row);
