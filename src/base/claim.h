/* The right to put a file of some kind at a path, which no other backstay then has.
 *
 * It is a lock on one byte of the folder, chosen by the file's name. So it leaves no file behind,
 * and holds whether or not the file exists. */
#pragma once

#include <sys/stat.h>

#include "base/file_kind.h"

struct claim {
    const struct file_kind *kind;
    char *path; /* after symbolic links; NULL if nothing is claimed */
    int folder_fd;
    struct stat found; /* the file that was there; or zeroed */
};

/* Fails if the path is claimed, may not be replaced, or has anything but an empty file or one of
 * that kind. The claim starts zeroed, and is released also after a failure. */
MUST_CHECK struct error *claim_take(struct claim *claim, const char *path,
                                    const struct file_kind *kind);

/* Whether the path is another way to write the claimed one. */
bool claim_covers(const struct claim *claim, const char *path);

/* False once a file there has been made, removed, replaced or written to. */
bool claim_is_undisturbed(const struct claim *claim);

/* Whether claim_make_way would succeed now. */
MUST_CHECK struct error *claim_check_way(const struct claim *claim);

/* Before the file is replaced: keeps it privately as PATH.old, if its kind asks for that. */
MUST_CHECK struct error *claim_make_way(const struct claim *claim);

void claim_deinit(struct claim *claim);
