/* What the targets of backstay import share. */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "fuzz/fuzz.h"
#include "import/import.h"
#include "profile/profile.h"

static inline void ignore_warning(const char *text)
{
    REQUIRE(*text);
}

/* Returns whether the bytes were imported. If so, their profile must open, and is initialized. */
static inline bool fuzz_import(const uint8_t *bytes, size_t size, struct import_result *result,
                               struct profile *profile)
{
    struct import_options options = {fuzz_file(bytes, size), "imported.data", ignore_warning};
    /* A file from before this boot spares the reading of the kernel's symbols. */
    REQUIRE(utimensat(AT_FDCWD, options.path, (struct timespec[]){{1}, {1}}, 0) == 0);
    struct error *error = import_run(&options, result);
    if (error) {
        REQUIRE(access(options.profile_path, F_OK) != 0);
        error_free(error);
        return false;
    }
    REQUIRE(!profile_read(profile, options.profile_path, PROFILE_WITH_TIMELINE));
    REQUIRE(!*profile->damage);
    VECTOR_EACH(frame, &profile->frames)
        REQUIRE(frame->line_count);
    unlink(options.profile_path);
    return true;
}
