#include "infer/function_list.h"

#include "base/parallel.h"
#include "infer/analyser.h"

enum { BATCH_BYTES = 32 << 10 };

/* Consecutive functions that are one task for a thread. */
struct batch {
    size_t first, count;
    uint64_t bytes_before;
};

struct function_list {
    unsigned threads;
    struct regions *regions; /* all swept, so looking one up changes nothing */
    struct references references;
    VECTOR(struct region) functions;
    VECTOR(struct batch) batches;
    uint64_t bytes;
};

static void add_function(struct function_list *list, const struct region *region)
{
    if (!list->batches.count ||
        list->bytes - vector_last(&list->batches)->bytes_before >= BATCH_BYTES)
        vector_push(&list->batches, (struct batch){list->functions.count, 0, list->bytes});
    vector_last(&list->batches)->count++;
    vector_push(&list->functions, *region);
    list->bytes += region->range.end - region->range.start;
}

struct scan {
    struct function_list *list;
    struct references *found; /* for each batch */
};

static void scan_batch(void *context, size_t task, __attribute__((unused)) unsigned thread)
{
    const struct scan *scan = context;
    const struct function_list *list = scan->list;
    const struct batch *batch = &list->batches.items[task];
    for (size_t i = 0; i < batch->count; i++)
        references_add_region(&scan->found[task], list->regions->code,
                              &list->functions.items[batch->first + i]);
}

static void keep_references(void *context, size_t task)
{
    const struct scan *scan = context;
    VECTOR_EACH(reference, &scan->found[task].list)
        vector_push(&scan->list->references.list, *reference);
    references_deinit(&scan->found[task]);
}

static void gather_references(struct function_list *list)
{
    AUTO_FREE struct references *found = xcalloc(list->batches.count + 1, sizeof *found);
    parallel_run(&(struct parallel_job){list->batches.count, list->threads,
                                        &(struct scan){list, found}, scan_batch, keep_references});
    references_add_relocations(&list->references, list->regions->code);
    references_sort(&list->references);
}

struct function_list *function_list_new(const struct code *code, unsigned threads)
{
    struct function_list *list = xcalloc(1, sizeof *list);
    list->threads = threads ? threads : parallel_processors();
    list->regions = xcalloc(1, sizeof *list->regions);
    list->regions->code = code;
    VECTOR_EACH(text, &code->text) {
        struct region region;
        for (uint64_t at = text->start; at < text->end && regions_find(list->regions, at, &region);
             at = region.range.end)
            if (region.kind != REGION_PADDING)
                add_function(list, &region);
    }
    gather_references(list);
    return list;
}

void function_list_free(struct function_list *list)
{
    if (!list)
        return;
    regions_deinit(list->regions);
    free(list->regions);
    references_deinit(&list->references);
    vector_deinit(&list->functions);
    vector_deinit(&list->batches);
    free(list);
}

bool function_list_analyse_at(const struct function_list *list, uint64_t link_address,
                              struct function *function)
{
    struct region region;
    if (!regions_find(list->regions, link_address, &region) || region.kind == REGION_PADDING)
        return false;
    AUTO(analyser_deinit) struct analyser analyser;
    analyser_init(&analyser, list->regions, &list->references);
    analyser_run(&analyser, &region, function);
    return true;
}

struct run {
    const struct function_list *list;
    struct analyser *analysers; /* for each thread */
    struct function **analysed; /* for each batch */
    function_visitor *visit;
    void *context;
};

static void analyse_batch(void *context, size_t task, unsigned thread)
{
    const struct run *run = context;
    const struct batch *batch = &run->list->batches.items[task];
    run->analysed[task] = xreallocarray(NULL, batch->count, sizeof(struct function));
    for (size_t i = 0; i < batch->count; i++)
        analyser_run(&run->analysers[thread], &run->list->functions.items[batch->first + i],
                     &run->analysed[task][i]);
}

static void visit_batch(void *context, size_t task)
{
    const struct run *run = context;
    const struct batch *batch = &run->list->batches.items[task];
    uint64_t done = batch->bytes_before;
    for (size_t i = 0; i < batch->count; i++) {
        struct function *function = &run->analysed[task][i];
        done += function->end - function->start;
        run->visit(run->context, function, (double)done / (double)run->list->bytes);
        function_deinit(function);
    }
    free(run->analysed[task]);
}

void function_list_analyse_all(const struct function_list *list, function_visitor *visit,
                               void *context)
{
    AUTO_FREE struct analyser *analysers = xcalloc(list->threads, sizeof *analysers);
    AUTO_FREE struct function **analysed = xcalloc(list->batches.count + 1, sizeof *analysed);
    for (unsigned i = 0; i < list->threads; i++)
        analyser_init(&analysers[i], list->regions, &list->references);
    struct run run = {list, analysers, analysed, visit, context};
    parallel_run(&(struct parallel_job){list->batches.count, list->threads, &run, analyse_batch,
                                        visit_batch});
    for (unsigned i = 0; i < list->threads; i++)
        analyser_deinit(&analysers[i]);
}
