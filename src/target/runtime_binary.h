/* A binary that holds a language's runtime. */
#pragma once

#include "binary/binary.h"
#include "runtime/exports.h"

struct runtime_binary {
    struct runtime_build build;
    struct runtime_file file;
    struct binary *code;
    const struct elf_file *elf;
    struct exports exports;
};

/* NULL for any other file. The caller frees the result, before it closes the file. */
struct runtime_binary *runtime_binary_recognize(struct binary *code);

/* Whether it is just the runtime, and no program with the runtime inside. */
bool runtime_binary_is_plain(const struct runtime_binary *binary);
