/* The MD5 sums of source files that DWARF 5 line tables may hold. Clang writes them; libdw does not
 * give them out. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "binary/elf/elf_file.h"

/* A zeroed table is empty. */
struct source_sums {
    struct map paths; /* a set of hashes; paths are spelled as in a struct place */
    struct map sums;  /* a set of 64 bits of each sum, mixed with the hash of its path */
};

void source_sums_read(struct source_sums *sums, const struct elf_file *file);

enum source_sum_verdict { SOURCE_SUM_ABSENT, SOURCE_SUM_SAME, SOURCE_SUM_DIFFERENT };

enum source_sum_verdict source_sums_check(const struct source_sums *sums, const char *path,
                                          const struct buffer *contents);

void source_sums_deinit(struct source_sums *sums);
