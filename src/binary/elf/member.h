/* The ELF files that a path stands for: the members of an archive, thin or not, or else the one
 * file at that path. */
#pragma once

#include "binary/elf/object.h"

struct member {
    char *name;                      /* for messages: the path, or ARCHIVE(MEMBER) */
    char *path;                      /* where its bytes are */
    bool is_in_archive, is_embedded; /* the second unless the archive is thin */
    uint64_t file_offset, size;      /* if it is embedded in an archive */
};

/* A zeroed list is empty. */
struct member_list {
    VECTOR(struct member) members;
};

/* Appends the members of the path; none if it fails. */
MUST_CHECK struct error *member_list_add(struct member_list *list, const char *path);
void member_list_deinit(struct member_list *list);

/* Opens a sound file of a known machine. An object file comes linked, and the layout leads back to
 * it. Release the layout also after a failure. Safe in any thread. */
MUST_CHECK struct error *member_open(const struct member *member, struct elf_file **opened,
                                     struct object_layout *layout);
