/* The files that Callgrind would write. */
#pragma once

#include "cli/count_options.h"

/* Before the run: fails if a pattern is wrong, or if the first process's files cannot be written.
 */
MUST_CHECK struct error *count_files_check(const struct callgrind_options *options);

/* One for each process, and as the options have it for each of its parts and threads. */
MUST_CHECK struct error *count_files_write(const struct callgrind_options *options,
                                           const struct count_result *result,
                                           const char *profile_path);

/* The text has lines, each with its line break. */
MUST_CHECK struct error *count_files_write_log(const struct callgrind_options *options,
                                               const struct count_result *result, const char *text);
