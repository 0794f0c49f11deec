/* Finds files that are stored in a zip archive without compression, so that a loader can map them
 * from there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct zip_member {
    uint64_t file_offset, size; /* of its bytes in the archive */
    char *name;                 /* the caller frees it */
};

/* False unless the file is such an archive, and a member has the byte at the offset. */
bool zip_find_member(int fd, uint64_t file_offset, struct zip_member *member);
