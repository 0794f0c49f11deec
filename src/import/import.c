#include "import/import.h"

#include "import/formats.h"
#include "import/perf/header.h"
#include "profile/format.h"

#define MAGIC(text) text, sizeof(text) - 1

/* Whatever starts otherwise is taken for folded stacks. */
static const struct kind {
    const char *magic;
    size_t magic_size;
    struct error *(*read)(struct import *import);
    const char *refusal;
} kinds[] = {
    {MAGIC(PERF_MAGIC), import_perf_data},
    {MAGIC(PERF_MAGIC_BIG_ENDIAN), import_perf_data},
    {MAGIC("PERFFILE"), .refusal = "it is in the first format of perf.data, which is not read"},
    {MAGIC(FORMAT_MAGIC), .refusal = "it is a profile of backstay already"},
    {MAGIC("\x1f\x8b"), .refusal = "it is compressed; pipe it through zcat to 'backstay import -'"},
    {MAGIC(""), import_folded},
};

static struct error *read_by_kind(struct import *import)
{
    struct cursor start;
    TRY(input_file_peek(&import->input, FORMAT_MAGIC_SIZE, &start));
    const struct kind *kind = kinds;
    while (cursor_left(&start) < kind->magic_size ||
           memcmp(start.at, kind->magic, kind->magic_size) != 0)
        kind++;
    return kind->read ? kind->read(import) : error_new("%s", kind->refusal);
}

static void import_deinit(struct import *import)
{
    profile_writer_close(import->writer);
    input_file_deinit(&import->input);
}

struct error *import_run(const struct import_options *options, struct import_result *result)
{
    *result = (struct import_result){0};
    AUTO(import_deinit) struct import import = {options, result, budget_of_process()};
    TRY(input_file_open(&import.input, options->path));
    TRY(error_wrap(read_by_kind(&import), "cannot import %s", import.input.name));
    TRY(profile_writer_flush(import.writer));
    return profile_writer_publish(import.writer);
}
