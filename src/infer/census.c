#include "infer/census.h"

#include "infer/analyst.h"
#include "infer/parallel.h"

enum { BATCH_BYTES = 32 << 10 };

/* Consecutive functions that are one task for a thread. */
struct batch {
    size_t first, count;
    uint64_t bytes_before;
};

struct census {
    unsigned threads;
    struct regions *regions; /* all swept, so looking one up changes nothing */
    struct references references;
    VECTOR(struct region) functions;
    VECTOR(struct batch) batches;
    uint64_t bytes;
};

static uint64_t size_of(const struct region *region)
{
    return region->range.end - region->range.start;
}

static void add_function(struct census *census, const struct region *region)
{
    if (!census->batches.count ||
        census->bytes - vector_last(&census->batches)->bytes_before >= BATCH_BYTES)
        vector_push(&census->batches, (struct batch){census->functions.count, 0, census->bytes});
    vector_last(&census->batches)->count++;
    vector_push(&census->functions, *region);
    census->bytes += size_of(region);
}

struct scan {
    struct census *census;
    struct references *found; /* for each batch */
};

static void scan_batch(void *context, size_t task, __attribute__((unused)) unsigned thread)
{
    const struct scan *scan = context;
    const struct census *census = scan->census;
    const struct batch *batch = &census->batches.items[task];
    for (size_t i = 0; i < batch->count; i++)
        references_add_region(&scan->found[task], census->regions->code,
                              &census->functions.items[batch->first + i]);
}

static void keep_references(void *context, size_t task)
{
    const struct scan *scan = context;
    VECTOR_EACH(reference, &scan->found[task].list)
        vector_push(&scan->census->references.list, *reference);
    references_deinit(&scan->found[task]);
}

static void gather_references(struct census *census)
{
    AUTO_FREE struct references *found = xcalloc(census->batches.count + 1, sizeof *found);
    parallel_run(&(struct parallel_job){census->batches.count, census->threads,
                                        &(struct scan){census, found}, scan_batch,
                                        keep_references});
    references_add_relocations(&census->references, census->regions->code);
    references_settle(&census->references);
}

struct census *census_new(const struct code *code, unsigned threads)
{
    struct census *census = xcalloc(1, sizeof *census);
    census->threads = threads ? threads : parallel_processors();
    census->regions = xcalloc(1, sizeof *census->regions);
    census->regions->code = code;
    VECTOR_EACH(text, &code->text) {
        struct region region;
        for (uint64_t at = text->start;
             at < text->end && regions_find(census->regions, at, &region); at = region.range.end)
            if (region.kind != REGION_PADDING)
                add_function(census, &region);
    }
    gather_references(census);
    return census;
}

void census_free(struct census *census)
{
    if (!census)
        return;
    regions_deinit(census->regions);
    free(census->regions);
    references_deinit(&census->references);
    vector_deinit(&census->functions);
    vector_deinit(&census->batches);
    free(census);
}

size_t census_count(const struct census *census)
{
    return census->functions.count;
}

struct range census_range(const struct census *census, size_t index)
{
    return census->functions.items[index].range;
}

static const struct references *all_references(void *context,
                                               __attribute__((unused)) const struct region *region,
                                               __attribute__((unused)) enum reference_kind kind)
{
    return context;
}

static void hire(const struct census *census, struct analyst *analyst)
{
    analyst_init(analyst, census->regions, all_references, (void *)&census->references);
}

bool census_function_at(const struct census *census, uint64_t link_address,
                        struct function *function)
{
    struct region region;
    if (!regions_find(census->regions, link_address, &region) || region.kind == REGION_PADDING)
        return false;
    AUTO(analyst_deinit) struct analyst analyst;
    hire(census, &analyst);
    analyst_run(&analyst, &region, function);
    return true;
}

struct run {
    const struct census *census;
    struct analyst *analysts;   /* for each thread */
    struct function **analysed; /* for each batch */
    census_visitor *visit;
    void *context;
};

static void analyse_batch(void *context, size_t task, unsigned thread)
{
    const struct run *run = context;
    const struct batch *batch = &run->census->batches.items[task];
    run->analysed[task] = xreallocarray(NULL, batch->count, sizeof(struct function));
    for (size_t i = 0; i < batch->count; i++)
        analyst_run(&run->analysts[thread], &run->census->functions.items[batch->first + i],
                    &run->analysed[task][i]);
}

static void visit_batch(void *context, size_t task)
{
    const struct run *run = context;
    const struct batch *batch = &run->census->batches.items[task];
    uint64_t done = batch->bytes_before;
    for (size_t i = 0; i < batch->count; i++) {
        struct function *function = &run->analysed[task][i];
        done += function->end - function->start;
        run->visit(run->context, function, (double)done / (double)run->census->bytes);
        function_deinit(function);
    }
    free(run->analysed[task]);
}

void census_run(const struct census *census, census_visitor *visit, void *context)
{
    AUTO_FREE struct analyst *analysts = xcalloc(census->threads, sizeof *analysts);
    AUTO_FREE struct function **analysed = xcalloc(census->batches.count + 1, sizeof *analysed);
    for (unsigned i = 0; i < census->threads; i++)
        hire(census, &analysts[i]);
    struct run run = {census, analysts, analysed, visit, context};
    parallel_run(&(struct parallel_job){census->batches.count, census->threads, &run, analyse_batch,
                                        visit_batch});
    for (unsigned i = 0; i < census->threads; i++)
        analyst_deinit(&analysts[i]);
}
