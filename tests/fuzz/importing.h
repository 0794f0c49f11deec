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

/* For the formats whose frames have names. Their default metric is never an empty one, and none of
 * their stacks is called whole. */
static inline void fuzz_import_named_stacks(const uint8_t *bytes, size_t size)
{
    AUTO(profile_deinit) struct profile profile = {0};
    struct import_result result;
    if (!fuzz_import(bytes, size, &result, &profile) ||
        !strcmp(profile.origin.sampler, "perf.data"))
        return;
    REQUIRE(profile.is_finished && profile.origin.hides_breaks);
    REQUIRE(!profile.samples.count || profile_metric_total(&profile, 0));
    REQUIRE(!*result.metric || profile_metric_total(&profile, 0) == result.total);
}
