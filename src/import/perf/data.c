/* perf.data: its stream of records is decoded, put in order, and replayed. */
#include <inttypes.h>

#include "base/sort.h"
#include "import/perf/entry.h"
#include "import/perf/stream.h"
#include "import/replay.h"

/* Puts entries in the order of time, in bounded memory. perf empties each CPU's ring in turn and
 * then marks the end of a round: after that, nothing comes that is older than the round before. A
 * zeroed order is empty. */
struct perf_order {
    VECTOR(struct perf_waiting) waiting;
    size_t size;            /* of those entries */
    size_t taken, due;      /* of the first ones, which are sorted */
    uint64_t newest_ns;     /* so far */
    uint64_t last_round_ns; /* the same, at the end of the last round */
};

enum { LARGEST_BACKLOG = 256 << 20 };

struct perf_waiting {
    uint64_t time_ns;
    struct perf_entry *entry;
};

static void release(struct perf_order *order, uint64_t until_ns, size_t most)
{
    vector_sort_by(&order->waiting, time_ns);
    while (order->due < MIN(most, order->waiting.count) &&
           order->waiting.items[order->due].time_ns <= until_ns)
        order->due++;
}

/* Takes the entry. If too many wait, the older half become due: take those after each call. */
static void perf_order_add(struct perf_order *order, struct perf_entry *entry)
{
    /* One without a time keeps its place. */
    entry->event.time_ns = entry->event.time_ns ?: order->newest_ns;
    order->newest_ns = MAX(order->newest_ns, entry->event.time_ns);
    vector_push(&order->waiting, (struct perf_waiting){entry->event.time_ns, entry});
    order->size += entry->size;
    if (order->size > LARGEST_BACKLOG)
        release(order, UINT64_MAX, order->waiting.count / 2);
}

static void perf_order_end_round(struct perf_order *order)
{
    release(order, order->last_round_ns, SIZE_MAX);
    order->last_round_ns = order->newest_ns;
}

/* Makes all entries due. */
static void perf_order_end(struct perf_order *order)
{
    release(order, UINT64_MAX, SIZE_MAX);
}

/* The oldest entry that is due, or NULL. The caller frees it. */
static struct perf_entry *perf_order_take(struct perf_order *order)
{
    struct perf_waiting *waiting = order->waiting.items;
    if (order->taken < order->due) {
        order->size -= waiting[order->taken].entry->size;
        return waiting[order->taken++].entry;
    }
    order->waiting.count -= order->due;
    if (order->due)
        memmove(waiting, waiting + order->due, order->waiting.count * sizeof *waiting);
    order->taken = order->due = 0;
    return NULL;
}

static void perf_order_deinit(struct perf_order *order)
{
    for (size_t i = order->taken; i < order->waiting.count; i++)
        free(order->waiting.items[i].entry);
    vector_deinit(&order->waiting);
}

struct reader {
    struct import *import;
    struct perf_header header;
    struct perf_stream stream;
    struct perf_item item; /* the record in hand */
    struct perf_decoder decoder;
    struct perf_order order;
    struct perf_metrics metrics;
    struct perf_archive archive;
};

static void reader_deinit(struct reader *reader)
{
    perf_archive_deinit(&reader->archive);
    perf_metrics_deinit(&reader->metrics);
    perf_order_deinit(&reader->order);
    perf_decoder_deinit(&reader->decoder);
    perf_stream_deinit(&reader->stream);
    perf_header_deinit(&reader->header);
}

static struct error *blame_record(const struct reader *reader, struct error *cause)
{
    if (!cause || cause->code)
        return cause;
    return error_wrap(cause, "the record at byte %" PRIu64 " is corrupt", reader->stream.offset);
}

static struct error *advance(struct reader *reader)
{
    struct error *error = perf_stream_next(&reader->stream, &reader->item);
    return reader->stream.is_bomb ? error : blame_record(reader, error);
}

/* In a pipe, the header goes on up to the first of the kernel's records. */
static struct error *read_header(struct reader *reader)
{
    TRY(perf_header_read(&reader->header, &reader->import->input));
    TRY(advance(reader));
    while (reader->item.type >= PERF_FIRST_OWN_RECORD) {
        TRY(perf_header_take(&reader->header, &reader->item));
        TRY(advance(reader));
    }
    return perf_header_arch(&reader->header, &reader->decoder.arch);
}

static struct error *open_profile(struct reader *reader)
{
    struct import *import = reader->import;
    struct profile_origin origin = {
        .command = *reader->header.command ? reader->header.command : import->input.name,
        .machine = reader->decoder.arch->name,
        .sampler = "perf.data",
        .start_unix_ns = reader->archive.started_unix_ns,
    };
    perf_metrics_describe(&reader->header, &origin);
    TRY(profile_writer_open(import->options->profile_path, &origin, &import->writer));
    return perf_metrics_init(&reader->metrics, &reader->header, &import->budget);
}

static struct error *take_item(struct reader *reader)
{
    struct perf_entry *entry = NULL;
    if (reader->item.type == PERF_ROUND_END)
        perf_order_end_round(&reader->order);
    else if (reader->item.type >= PERF_FIRST_OWN_RECORD)
        TRY(perf_header_take(&reader->header, &reader->item));
    else
        TRY(blame_record(reader, perf_entry_decode(&reader->decoder, &reader->item, &entry)));
    if (entry)
        perf_order_add(&reader->order, entry);
    if (reader->header.attributes.count != reader->metrics.by_attribute.count)
        return error_new("it describes an event after its records have begun");
    return budget_check(&reader->import->budget);
}

static struct error *replay_due(struct reader *reader, struct replay *replay)
{
    for (;;) {
        AUTO_FREE struct perf_entry *entry = perf_order_take(&reader->order);
        if (!entry)
            return NULL;
        TRY(replay_take(replay, entry));
    }
}

static void finish(struct reader *reader, struct replay *replay)
{
    struct import *import = reader->import;
    if (reader->decoder.has_unlisted_mappings)
        import_warn(import, "perf ran out of time to list the mappings of a process, so some code "
                            "may be unknown; record with a longer --proc-map-timeout");
    bool is_cut = reader->stream.is_cut || reader->header.is_unfinished;
    if (is_cut)
        import_warn(import,
                    "%s is truncated, or perf was killed; its first %" PRIu64
                    " bytes were imported",
                    import->input.name, reader->stream.offset);
    replay_finish(replay, reader->decoder.lost_in_all);
    if (!is_cut)
        profile_write_end(import->writer, -1);
}

struct error *import_perf_data(struct import *import)
{
    AUTO(reader_deinit)
    struct reader reader = {import, .stream = {&import->input, &reader.header},
                            .decoder = {&reader.header, &import->budget}};
    TRY(read_header(&reader));
    perf_archive_init(&reader.archive, &reader.header, reader.decoder.arch, &import->input);
    TRY(open_profile(&reader));
    AUTO(replay_deinit) struct replay replay;
    replay_init(&replay, import, &reader.archive, &reader.metrics);
    while (reader.item.type != PERF_STREAM_END) {
        TRY(take_item(&reader));
        TRY(replay_due(&reader, &replay));
        TRY(advance(&reader));
    }
    perf_order_end(&reader.order);
    TRY(replay_due(&reader, &replay));
    finish(&reader, &replay);
    return NULL;
}
