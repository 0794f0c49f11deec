#include "push/parts.h"

#include "base/clock.h"
#include "export/pprof.h"

/* A server's default limits. Past the size, before compression, it answers 429 however long one
 * waits. A stack past the depth is cut without a word. */
enum { MOST_STACKS = 16000, LARGEST_PPROF = 2000000, DEEPEST_STACK = 1000 };

/* The server makes a series of each set of labels on samples, and has room for only so many. So of
 * a thread, only the name of its process is kept. A command line may have secrets. */
static void generalize(struct profile *profile)
{
    AUTO(map_deinit) struct map first_by_process = {0};
    VECTOR_EACH(thread, &profile->threads)
        *thread = (struct profile_thread){.process_name = thread->process_name, .name = ""};
    VECTOR_EACH(sample, &profile->samples) {
        const char *pooled_name = profile->threads.items[sample->thread].process_name;
        sample->thread = map_intern(&first_by_process, (uintptr_t)pooled_name, sample->thread);
    }
    profile->origin.command = "";
}

static int compare_stacks(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    return COMPARE(a->node, b->node) ?: COMPARE(a->thread, b->thread) ?: COMPARE(a->ending, b->ending);
}

/* Leaves one sample for each stack of each thread, with like stacks near each other. */
static void add_up(struct profile *profile)
{
    vector_sort(&profile->samples, compare_stacks);
    size_t kept = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (kept && compare_stacks(&profile->samples.items[kept - 1], sample) == 0)
            profile->samples.items[kept - 1].weight += sample->weight;
        else
            profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
}

/* By node: how many frames its stack has. The caller frees it. */
static uint32_t *node_depths(const struct profile *profile)
{
    uint32_t *depths = xcalloc(profile->nodes.count, sizeof *depths);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        depths[i] = parent == PROFILE_NO_NODE ? 1 : depths[parent] + 1;
    }
    return depths;
}

static void note_deep_stacks(struct profile *profile, const uint32_t *depths)
{
    VECTOR_EACH(sample, &profile->samples) {
        if (depths[sample->node] > DEEPEST_STACK) {
            vector_push(&profile->notes,
                        "some stacks have over 1,000 frames, and by default a server cuts those "
                        "short; raise its -validation.max-profile-stacktrace-depth");
            return;
        }
    }
}

/* How many of the first `most` samples may fit in one request, at a byte for each frame. */
static size_t count_fitting(const struct profile_sample *samples, size_t most,
                            const uint32_t *depths)
{
    size_t count = 0;
    for (uint64_t frames = 0; count < most && frames < LARGEST_PPROF; count++)
        frames += depths[samples[count].node];
    return count;
}

/* Packs as many stacks at a time as the server takes. The parts start at different times, or it
 * would take them for copies of one. */
static void pack_parts(struct selection selection, const uint32_t *depths, parts_taker *take,
                       void *context)
{
    struct profile part = *selection.profile;
    selection.profile = &part;
    size_t left = part.samples.count, most = MOST_STACKS;
    do {
        part.samples.count = count_fitting(part.samples.items, MIN(left, most), depths);
        AUTO(buffer_deinit) struct buffer pprof = pprof_pack(&selection);
        if (pprof.size > LARGEST_PPROF && part.samples.count > 1) {
            most = howmany(part.samples.count, 2);
        } else {
            take(context, &pprof);
            left -= part.samples.count;
            part.samples.items = left ? part.samples.items + part.samples.count : NULL;
            part.origin.start_unix_ns += MILLISECOND;
        }
    } while (left);
}

struct error *parts_make(struct profile *profile, parts_taker *take, void *context)
{
    static const struct filter everything;
    generalize(profile);
    add_up(profile);
    AUTO(selection_deinit) struct selection selection = {0};
    TRY(selection_init(&selection, profile, &everything));
    AUTO_FREE uint32_t *depths = node_depths(profile);
    note_deep_stacks(profile, depths);
    pack_parts(selection, depths, take, context);
    return NULL;
}
