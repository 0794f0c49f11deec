/* What a perf.data says beside its samples: the events, the machine, and build IDs. A file has
 * these in sections before and after its records; a pipe has them in records of their own. */
#pragma once

#include "arch/arch.h"
#include "base/string_pool.h"
#include "import/input_file.h"

#define PERF_MAGIC            "PERFILE2"
#define PERF_MAGIC_BIG_ENDIAN "2ELIFREP"

enum { PERF_BUILD_ID_SIZE = 20, PERF_BUILD_ID_TEXT_SIZE = 2 * PERF_BUILD_ID_SIZE + 1 };

/* One record, without its header. */
struct perf_item {
    uint32_t type;
    uint16_t misc;
    struct cursor body;
};

/* What is needed of a perf_event_attr, whose names the members have. */
struct perf_attribute {
    const char *name; /* as perf gives it, or "" */
    uint32_t type;
    uint64_t config, sample_period, sample_type, read_format, branch_sample_type, sample_regs_user;
    bool inherit, freq, exclude_user, exclude_kernel, sample_id_all;
    bool is_monotonic; /* its times are by CLOCK_MONOTONIC */
};

/* Its texts are "" if they are unknown, as all are if perf was killed. */
struct perf_header {
    bool big_endian;
    bool is_unfinished; /* perf did not live to complete the file, or its end is missing */
    uint64_t data_end;  /* UINT64_MAX if records go on to the end */
    VECTOR(struct perf_attribute) attributes;
    const char *host, *release, *machine, *command;
    uint64_t duration_ns; /* or 0 */

    struct map by_id, build_ids;
    size_t id_count;
    size_t taken_size; /* of the records that gave features and build IDs */
    struct string_pool strings;
};

/* Leaves the input at the first record. Initializes the header, also on failure. */
MUST_CHECK struct error *perf_header_read(struct perf_header *header, struct input_file *input);

void perf_header_deinit(struct perf_header *header);

/* Takes one of perf's own records, and ignores those that are no part of the header. */
MUST_CHECK struct error *perf_header_take(struct perf_header *header, struct perf_item *item);

/* The attribute of the event with that ID, or NULL. */
const struct perf_attribute *perf_header_attribute(const struct perf_header *header, uint64_t id);

/* In hexadecimal; "" if perf noted none for the path, or several. */
const char *perf_header_build_id(struct perf_header *header, const char *path);

/* Fails for a machine that backstay does not know. */
MUST_CHECK struct error *perf_header_arch(const struct perf_header *header,
                                          const struct arch **arch);

void perf_build_id_text(const uint8_t *bytes, size_t size, char text[PERF_BUILD_ID_TEXT_SIZE]);
