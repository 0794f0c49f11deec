/* What the kernel would run for an exec, and whether the engine can run it instead. */
#pragma once

#include <limits.h>

#include "count/engine/thread.h"

enum { EXECUTABLE_MOST_SCRIPTS = 4, EXECUTABLE_HEAD_SIZE = 256, EXECUTABLE_MOST_SEGMENTS = 64 };

struct elf_image {
    int fd;
    Elf64_Ehdr header;
    Elf64_Phdr segments[EXECUTABLE_MOST_SEGMENTS];
};

struct executable {
    struct elf_image image;
    size_t script_count;
    struct {
        char head[EXECUTABLE_HEAD_SIZE + 1];
        const char *interpreter, *argument; /* in the head; the argument may be NULL */
    } scripts[EXECUTABLE_MOST_SCRIPTS];
};

/* These return 0, an enum count_obstacle, or the negated error that exec would give. */

/* Takes its arguments as execveat does. The descriptor is left open only on success, and then stays
 * open over an exec. */
long executable_open(struct executable *executable, int folder, const char *path, int flags);

/* Reads the headers from the image's descriptor. */
long executable_read_image(struct elf_image *image);

/* Opens the program's dynamic loader. Its descriptor is -1 if it needs none. */
long executable_open_loader(const struct elf_image *program, struct elf_image *loader);
