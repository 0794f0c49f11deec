/* A binary that holds a language's runtime. */
#pragma once

#include "binary/elf/elf_file.h"
#include "runtime/exports.h"

struct runtime_binary {
    struct runtime_build build;
    struct runtime_file file;
    const struct elf_file *elf;
    struct exports exports;
};

/* NULL for any other file. The caller frees the result, before it closes the file. */
struct runtime_binary *runtime_binary_recognize(const struct elf_file *elf);
