/* Reads an ELF core, as the kernel or gdb writes it, of any architecture that backstay knows. */
#pragma once

#include <sys/stat.h>

#include "arch/arch.h"
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"
#include "linux/mapping.h"

/* A mapping that the core lists. It may hold only the start of it, or nothing. */
struct core_segment {
    uint64_t start, end;
    uint64_t offset, size; /* in the file, as it was meant to be */
    bool is_code;
};

struct core_thread {
    pid_t tid;
    int signal;
    struct registers registers;
    struct cursor status; /* the registers as the note has them */
};

/* Cursors and paths point into the notes. */
struct core_file {
    int fd;
    struct stat status;
    const struct arch *arch;
    uint64_t whole_size; /* more than the file's size if that is truncated */
    struct buffer notes;

    pid_t pid;
    char name[16];
    struct cursor auxv;
    VECTOR(struct core_thread) threads;   /* at least one; the first got the signal */
    VECTOR(struct core_segment) segments; /* by address */
    VECTOR(struct mapping) files;         /* likewise */
};

/* Initializes the core, also on failure. One that is truncated gives what it has. */
MUST_CHECK struct error *core_file_open(struct core_file *core, const char *path);
void core_file_deinit(struct core_file *core);

/* NULL if the address is in none. */
const struct core_segment *core_file_segment_at(const struct core_file *core, uint64_t address);

/* Reads the process's memory, as far as the core has it. Returns how many bytes that is. */
size_t core_file_read(const struct core_file *core, uint64_t address, void *out, size_t size);

/* The value of an AT_* entry of the auxiliary vector, or 0. */
uint64_t core_file_auxv(const struct core_file *core, uint64_t type);
