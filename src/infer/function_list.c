#include "infer/function_list.h"

#include "base/parallel.h"
#include "base/search.h"
#include "infer/analyser.h"

enum { BATCH_BYTES = 32 << 10, MOST_BYTES_AHEAD = 8 << 20 };

/* Consecutive functions that are one task for a thread. */
struct batch {
    size_t first, count;
    uint64_t bytes_before;
};

struct function_list {
    unsigned threads;
    struct code code; /* with `decoded`, once that is complete */
    struct decoded_text decoded;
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
    struct function_list *list = scan->list;
    const struct batch *batch = &list->batches.items[task];
    struct decoded_writer writer = {&list->decoded};
    for (size_t i = 0; i < batch->count; i++)
        references_add_region(&scan->found[task], list->regions->code,
                              &list->functions.items[batch->first + i], &writer);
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
    list->code = *code;
    list->regions->code = &list->code;
    VECTOR_EACH(text, &code->text) {
        struct region region;
        for (uint64_t at = text->start; at < text->end && regions_find(list->regions, at, &region);
             at = region.range.end)
            if (region.kind != REGION_PADDING)
                add_function(list, &region);
    }
    if (code->text.count)
        decoded_text_init(&list->decoded,
                          (struct range){code->text.items->start, vector_last(&code->text)->end});
    gather_references(list);
    list->code.decoded = &list->decoded;
    return list;
}

void function_list_free(struct function_list *list)
{
    if (!list)
        return;
    regions_deinit(list->regions);
    free(list->regions);
    references_deinit(&list->references);
    decoded_text_deinit(&list->decoded);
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
    struct function *_Atomic *ahead; /* for each function: NULL unless it was analysed early */
    _Atomic uint64_t bytes_ahead;
};

static void discard(struct function *function)
{
    if (function)
        function_deinit(function);
    free(function);
}

/* Compilers put cold parts long before their owners, whose flow gives the rows of both. So that is
 * used while it is there, and the owner's analysis waits for its turn. */
static void analyse_owner_early(struct run *run, struct analyser *analyser, size_t next)
{
    const struct function_list *list = run->list;
    struct range owner = analyser->followed;
    if (!owner.end || run->bytes_ahead > MOST_BYTES_AHEAD)
        return;
    size_t after =
        count_at_most(list->functions.items, list->functions.count, range.start, owner.start);
    if (after <= next || list->functions.items[after - 1].range.start != owner.start)
        return;
    struct function *function = xmalloc(sizeof *function);
    analyser_run(analyser, &list->functions.items[after - 1], function);
    run->bytes_ahead += owner.end - owner.start;
    discard(atomic_exchange(&run->ahead[after - 1], function));
}

static void analyse(struct run *run, struct analyser *analyser, size_t index,
                    struct function *function)
{
    AUTO_FREE struct function *early = atomic_exchange(&run->ahead[index], NULL);
    if (!early)
        return analyser_run(analyser, &run->list->functions.items[index], function);
    *function = *early;
    run->bytes_ahead -= function->end - function->start;
}

static void analyse_batch(void *context, size_t task, unsigned thread)
{
    struct run *run = context;
    const struct batch *batch = &run->list->batches.items[task];
    run->analysed[task] = xreallocarray(NULL, batch->count, sizeof(struct function));
    for (size_t i = 0; i < batch->count; i++) {
        analyse(run, &run->analysers[thread], batch->first + i, &run->analysed[task][i]);
        analyse_owner_early(run, &run->analysers[thread], batch->first + i + 1);
    }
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
    struct run run = {list,  analysers, analysed,
                      visit, context,   xcalloc(list->functions.count + 1, sizeof *run.ahead)};
    parallel_run(&(struct parallel_job){list->batches.count, list->threads, &run, analyse_batch,
                                        visit_batch});
    for (unsigned i = 0; i < list->threads; i++)
        analyser_deinit(&analysers[i]);
    for (size_t i = 0; i < list->functions.count; i++)
        discard(run.ahead[i]); /* another thread had passed it */
    free((void *)run.ahead);
}
