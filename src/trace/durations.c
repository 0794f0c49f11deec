#include "trace/durations.h"

#include "profile/percentiles.h"

/* What is known of a function from one thread: a histogram, or else one unfinished call. */
struct share {
    uint32_t frame, histogram;
    uint64_t ticks;
};

struct shares {
    VECTOR(struct share) all;
};

/* A function's calls in all threads. */
struct sum {
    uint64_t calls, longest_ticks;
    uint64_t unfinished_calls, shortest_unfinished_ticks;
    uint64_t bins[CHANNEL_BINS];
};

static int compare_frames(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return COMPARE(a->frame, b->frame);
}

static void list_histograms(struct shares *shares, struct trace_tree *tree)
{
    struct trace_reader *reader = tree->objects->reader;
    struct channel_histogram histogram;
    for (uint32_t number = trace_reader_last_histogram(reader); number; number--)
        if (trace_reader_histogram(reader, number, &histogram))
            vector_push(&shares->all,
                        (struct share){trace_tree_function(tree, histogram.node), number});
}

static void list_open_calls(struct shares *shares, struct trace_timeline *timeline,
                            uint32_t thread_number)
{
    struct trace_reader *reader = timeline->tree->objects->reader;
    struct channel_thread thread;
    if (!trace_reader_thread(reader, thread_number, &thread))
        return;
    struct channel_node node;
    for (uint32_t number = thread.running_node;
         trace_reader_node(reader, number, &node) && node.thread == thread_number;
         number = node.parent) {
        if (!node.start_ticks || node.start_ticks > thread.last_ticks ||
            node.traits & CHANNEL_NODE_REENTERED)
            continue;
        vector_push(&shares->all, (struct share){trace_tree_function(timeline->tree, number),
                                                 .ticks = thread.last_ticks - node.start_ticks});
        if (timeline->slower_than_ns)
            trace_timeline_add_unfinished(timeline, number, node.start_ticks, thread.last_ticks);
    }
}

static void add_calls(struct sum *sum, unsigned bin, uint64_t calls)
{
    sum->bins[bin] += calls;
    sum->calls += calls;
}

static void add_share(struct sum *sum, struct trace_reader *reader, const struct share *share)
{
    struct channel_histogram histogram = {.longest_ticks = share->ticks,
                                          .unfinished_calls = 1,
                                          .shortest_unfinished_ticks = share->ticks};
    if (!share->histogram)
        add_calls(sum, channel_bin(share->ticks), 1);
    else if (!trace_reader_histogram(reader, share->histogram, &histogram))
        return;
    sum->longest_ticks = MAX(sum->longest_ticks, histogram.longest_ticks);
    if (histogram.unfinished_calls &&
        (!sum->unfinished_calls ||
         histogram.shortest_unfinished_ticks < sum->shortest_unfinished_ticks))
        sum->shortest_unfinished_ticks = histogram.shortest_unfinished_ticks;
    sum->unfinished_calls += histogram.unfinished_calls;
    struct channel_octave octave;
    for (unsigned i = 0; i < CHANNEL_HISTOGRAM_OCTAVES; i++)
        if (trace_reader_octave(reader, histogram.octaves[i], &octave))
            for (unsigned bin = 0; bin < CHANNEL_OCTAVE_BINS; bin++)
                add_calls(sum, i * CHANNEL_OCTAVE_BINS + bin, octave.calls[bin]);
}

/* The time of the call that has this rank, from 1 for the quickest: the middle of its bin. */
static uint64_t ticks_at(const struct sum *sum, uint64_t rank)
{
    unsigned bin = 0;
    for (uint64_t calls = sum->bins[0]; calls < rank && bin + 1 < CHANNEL_BINS;)
        calls += sum->bins[++bin];
    uint64_t middle = (channel_bin_start(bin) + channel_bin_start(bin + 1)) / 2;
    return rank == sum->calls ? sum->longest_ticks : MIN(middle, sum->longest_ticks);
}

/* Only the percentiles are kept, so that the file does not grow with the calls. */
static void write_sum(struct profile_writer *writer, uint32_t frame, const struct sum *sum,
                      double tick_ns)
{
    uint64_t written = 0, unfinished = sum->unfinished_calls;
    for (size_t i = 0; i < PROFILE_PERCENTILES; i++) {
        uint64_t rank = profile_percentile_rank(i, sum->calls);
        uint64_t ticks = ticks_at(sum, rank);
        double ns = ticks * tick_ns;
        if (rank <= written || ns >= (double)INT64_MAX)
            continue;
        struct profile_duration duration = {ns, rank - written, frame};
        if (channel_bin(ticks) >= channel_bin(sum->shortest_unfinished_ticks)) {
            duration.unfinished_calls = unfinished;
            unfinished = 0;
        }
        profile_write_duration(writer, &duration);
        written = rank;
    }
}

void trace_durations_write(struct trace_timeline *timeline, double tick_ns)
{
    struct trace_tree *tree = timeline->tree;
    struct trace_reader *reader = tree->objects->reader;
    AUTO_FREE struct shares shares = {0};
    for (uint32_t thread = trace_reader_last_thread(reader); thread; thread--)
        list_open_calls(&shares, timeline, thread);
    list_histograms(&shares, tree);
    vector_keep_if(share, &shares.all, share->frame != PROFILE_NO_FRAME);
    vector_sort(&shares.all, compare_frames);
    struct sum sum = {0};
    VECTOR_EACH(share, &shares.all) {
        add_share(&sum, reader, share);
        if (share != vector_last(&shares.all) && share[1].frame == share->frame)
            continue;
        write_sum(tree->objects->pipeline->log.writer, share->frame, &sum, tick_ns);
        sum = (struct sum){0};
    }
}
