/* The Go runtime's lists of stack depths, translated into DWARF CFI: for a stripped program, what
 * .debug_frame would have said. */
#pragma once

#include "base/buffer.h"
#include "binary/elf/elf_file.h"
#include "cfi/table.h"

/* Must not move once it is in use. A zeroed one is empty. */
struct go_frames {
    struct cfi_table table;
    struct buffer bytes;
};

/* The file's machine must be known. Go preserves no registers, so all are undefined in the rows. A
 * function that switches or aligns the stack has no rows. */
void go_frames_load(const struct elf_file *file, struct go_frames *frames);

void go_frames_deinit(struct go_frames *frames);
