/* An input is the records of a profile, which are packed into a chunk here; or, if it starts as a
 * profile does, the whole file. What opens goes through one view of the report and one format. */
#include "fuzz/fuzz.h"

#include <zstd.h>

#include "analysis/load.h"
#include "base/buffer.h"
#include "export/report/report.h"
#include "profile/format.h"

static const char *file_of(const uint8_t *bytes, size_t size)
{
    if (size >= FORMAT_MAGIC_SIZE && memcmp(bytes, FORMAT_MAGIC, FORMAT_MAGIC_SIZE) == 0)
        return fuzz_file(bytes, size);
    AUTO(buffer_deinit) struct buffer file = {0};
    buffer_bytes(&file, FORMAT_MAGIC, FORMAT_MAGIC_SIZE);
    buffer_integer(&file, FORMAT_VERSION, sizeof(uint32_t));
    size_t start = file.size, room = ZSTD_compressBound(size);
    size_t packed_size = ZSTD_compress(buffer_extend(&file, room), room, bytes, size, 1);
    return fuzz_file(file.bytes, start + packed_size);
}

static void check_items(const struct profile *profile)
{
    VECTOR_EACH(frame, &profile->frames)
        REQUIRE(frame->binary < profile->binaries.count && frame->line_count &&
                frame->first_line + frame->line_count <= profile->lines.count);
    VECTOR_EACH(node, &profile->nodes)
        REQUIRE((node->parent == PROFILE_NO_NODE || node->parent < node - profile->nodes.items) &&
                node->frame < profile->frames.count);
    VECTOR_EACH(sample, &profile->samples)
        REQUIRE(sample->node < profile->nodes.count && sample->thread < profile->threads.count &&
                sample->ending < profile->endings.count && sample->metric < profile->metrics.count);
}

/* Some outputs grow with the square of the depth, which finds nothing and takes long. */
static bool is_small(const struct profile *profile)
{
    size_t lines = 0;
    VECTOR_EACH(node, &profile->nodes)
        lines += profile->frames.items[node->frame].line_count;
    return lines < 2000 && profile->samples.count < 2000;
}

static uint64_t take_choice(uint64_t *choices, uint64_t count)
{
    uint64_t choice = *choices % count;
    *choices /= count;
    return choice;
}

static void run_report(FILE *stream, const struct export_source *source, uint64_t *choices)
{
    struct report_options options = {.max_rows = 25, .max_depth = 8};
    options.view = take_choice(choices, REPORT_VIEWS);
    options.min_percent = take_choice(choices, 3);
    options.shows_every_frame = take_choice(choices, 2);
    AUTO(report_deinit) struct report report;
    struct error *error = report_init(&report, source, &options);
    if (!error) {
        REQUIRE(report.top_down.nodes.items[TREE_ROOT].total == source->selection->metric_weight);
        error = take_choice(choices, 2)
                    ? report_write_json(stream, &report)
                    : report_write_text(stream, &report, &(struct report_layout){.width = 60});
    }
    error_free(error);
}

static void run_export(const struct export_source *source, uint64_t *choices)
{
    static const char *const names[] = {"callgrind", "chrome", "firefox",    "folded",
                                        "html",      "pprof",  "speedscope", "svg"};
    const struct export_format *format;
    REQUIRE(!export_find_format(names[take_choice(choices, COUNT_OF(names))], &format));
    error_free(export_write(format, source, "/dev/null"));
}

/* The choices come from the profile's starting time, which nothing else depends on. */
static void use(const struct profile *profile)
{
    uint64_t choices = profile->origin.start_unix_ns;
    uint64_t shapes = profile->origin.start_unix_ns >> 32;
    struct filter everything = {.frames = take_choice(&shapes, FRAMES_CHOICES)};
    everything.folds_inlines = take_choice(&shapes, 2);
    bool has_no_lines = profile->origin.has_call_sites || profile->own_costs.count;
    everything.grouping = has_no_lines ? 0 : take_choice(&shapes, GROUPINGS);
    AUTO(selection_deinit) struct selection first;
    REQUIRE(!selection_init(&first, profile, &everything));
    struct selection selection =
        selection_with_metric(&first, take_choice(&choices, 4) % profile->metrics.count);
    struct export_source source = {&selection, .shows_tasks = take_choice(&choices, 2)};
    run_export(&source, &choices);
    AUTO_FCLOSE FILE *stream = fopen("/dev/null", "we");
    run_report(stream, &source, &choices);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO(profile_deinit) struct profile profile;
    struct error *error = profile_load(&profile, file_of(bytes, size), PROFILE_WITH_TIMELINE);
    if (!error)
        check_items(&profile);
    if (!error && is_small(&profile))
        use(&profile);
    error_free(error);
    return 0;
}
