/* A range of a process's memory, as the kernel describes it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"

struct mapping {
    uint64_t start, end, file_offset;
    uint64_t inode;       /* 0 if there is no file, or if that is not known */
    const char *path;     /* or a label, such as "[vdso]" */
    const uint8_t *bytes; /* all of it, if it is a stub that no file holds; or NULL */
    /* Only in a recording, which may know a file by its build ID and have no inode. */
    const char *build_id; /* in hexadecimal, or "" */
    uint64_t generation;  /* of the inode, or 0 */
};

typedef void mapping_visitor(void *context, const struct mapping *mapping, bool is_code);

static inline bool mapping_is_vdso(const struct mapping *mapping)
{
    return strcmp(mapping->path, "[vdso]") == 0;
}

/* The kernel's label for anonymous memory is "//anon". */
static inline bool mapping_has_file(const struct mapping *mapping)
{
    return mapping->path[0] == '/' && mapping->path[1] != '/';
}

/* An overlay file system keeps its own bits in the top of an inode number. */
static inline bool mapping_is_of_file(const struct mapping *mapping, const struct stat *status)
{
    return S_ISREG(status->st_mode) && (uint32_t)status->st_ino == (uint32_t)mapping->inode;
}

/* Its path, less the mark that the kernel puts on a deleted file. The caller frees it. */
static inline char *mapping_file_path(const struct mapping *mapping)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(mapping->path);
    if (length > strlen(mark) && strcmp(mapping->path + length - strlen(mark), mark) == 0)
        length -= strlen(mark);
    return memory_check(strndup(mapping->path, length));
}
