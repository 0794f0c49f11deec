#include "import/import.h"

#include "import/foreign.h"
#include "import/formats.h"
#include "import/perf/header.h"

static bool starts_with(struct cursor start, const char *magic)
{
    return cursor_left(&start) >= strlen(magic) && memcmp(start.at, magic, strlen(magic)) == 0;
}

static struct error *read_text(struct import *import)
{
    AUTO(lines_deinit) struct lines lines;
    TRY(lines_open(&lines, &import->input, &import->budget));
    if (import_is_callgrind(&lines))
        return import_callgrind(import, &lines);
    if (import_is_perf_script(&lines))
        return import_perf_script(import, &lines);
    return import_folded(import, &lines);
}

static struct error *read_by_kind(struct import *import)
{
    struct cursor start;
    TRY(input_file_peek(&import->input, strlen(PERF_MAGIC), &start));
    if (starts_with(start, PERF_MAGIC) || starts_with(start, PERF_MAGIC_BIG_ENDIAN))
        return import_perf_data(import);
    TRY(input_file_peek(&import->input, FOREIGN_START_SIZE, &start));
    TRY(foreign_refuse(start));
    return import_is_pprof(start) ? import_pprof(import) : read_text(import);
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
