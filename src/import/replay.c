#include "import/replay.h"

#include <inttypes.h>

#include "base/hash.h"

/* What following the frame pointer out of a frame gives. */
enum link { LINK_DOUBTFUL, LINK_CALLER, LINK_ROOT };

static enum link link_from(struct call_chains *chains, const struct walk_frame *frame,
                           bool is_caller)
{
    uint64_t key = hash_number(map_pair(frame->image, is_caller)) ^ frame->link_address;
    uint32_t link = map_get(&chains->links, key);
    if (link != MAP_ABSENT)
        return link;
    struct row_answer answer = {.verdict = WALK_NO_RULE};
    images_find_row(chains->images, frame->image,
                    (struct code_address){frame->link_address + is_caller, is_caller}, &answer);
    bool keeps_pointer = answer.verdict == WALK_ONWARD && answer.row.cfa.kind == RULE_SUM &&
                         answer.row.cfa.base == chains->images->system->arch->fp;
    return map_intern(&chains->links, key,
                      answer.verdict == WALK_ROOT ? LINK_ROOT
                      : keeps_pointer             ? LINK_CALLER
                                                  : LINK_DOUBTFUL);
}

/* Every link counts: a function that leaves the frame pointer alone hides its caller unnoticed. */
static bool is_whole(struct call_chains *chains, const struct walk_frame *frames, size_t count)
{
    for (size_t i = count; i--;)
        if (link_from(chains, &frames[i], i > 0) != (i == count - 1 ? LINK_ROOT : LINK_CALLER))
            return false;
    return count > 0;
}

/* The user's addresses start with the leaf. The result's frames last until the next call. */
static struct sampled_stack call_chains_take(struct call_chains *chains,
                                             const struct process *process,
                                             const struct capture *capture,
                                             const uint64_t *addresses, size_t count)
{
    size_t kernel_depth = capture->kernel_depth;
    chains->frames.count = 0;
    for (size_t i = 0; i < kernel_depth; i++)
        vector_push(&chains->frames,
                    (struct walk_frame){capture->kernel_addresses[i] - (i > 0), IMAGE_KERNEL});
    /* A zero is how an outermost frame says that it has no caller. */
    while (count > 1 && !addresses[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        vector_push(&chains->frames, target_lone_frame(process, addresses[i] - (i > 0)));
    if (!chains->frames.count)
        vector_push(&chains->frames, (struct walk_frame){0, IMAGE_UNKNOWN});
    struct sampled_stack stack = {chains->frames.items, chains->frames.count};
    if (!is_whole(chains, stack.frames + kernel_depth, count))
        stack.ending = ENDING_CALL_CHAIN;
    return stack;
}

static void call_chains_deinit(struct call_chains *chains)
{
    vector_deinit(&chains->frames);
    map_deinit(&chains->links);
}

enum { MOST_THREADS = 1 << 16, MOST_REGIONS = 1 << 16, MOST_INHERITED_REGIONS = 1 << 25 };
enum { IMAGE_COST = 1024, PATH_COPIES = 6 }; /* in the image, its error, notes and the writer */

static void warn(void *import, const char *text)
{
    ((struct import *)import)->options->warn(text);
}

void replay_init(struct replay *replay, struct import *import, struct perf_archive *archive,
                 struct perf_metrics *metrics)
{
    *replay = (struct replay){
        import,
        archive,
        metrics,
        .chains = {&replay->pipeline.target.images},
    };
    pipeline_init(&replay->pipeline, &archive->system, import->writer,
                  (struct namer_listener){.note = warn, .context = import});
    replay->pipeline.log.is_monotonic =
        archive->header->attributes.count && archive->header->attributes.items[0].is_monotonic;
}

void replay_deinit(struct replay *replay)
{
    call_chains_deinit(&replay->chains);
    pipeline_deinit(&replay->pipeline);
}

static struct sampled_stack stack_of(struct replay *replay, struct thread *thread,
                                     struct perf_entry *entry)
{
    struct capture *capture = &entry->event.capture;
    bool is_kernel_thread = capture->in_kernel && capture->kind == CAPTURE_NO_REGISTERS &&
                            !entry->user_depth && !thread->process->space.regions.count;
    struct sampled_stack stack;
    capture->if_cut = ENDING_SHORT_COPY;
    if (entry->stack == PERF_STACK_COPY) {
        stack = target_unwind(&replay->pipeline.target, thread, capture);
        replay->import->result->has_walked = true;
    } else {
        stack = call_chains_take(&replay->chains, thread->process, capture, entry->user_addresses,
                                 entry->user_depth);
        replay->has_chains |= entry->stack == PERF_STACK_CHAIN;
    }
    if (stack.ending && entry->stack == PERF_STACK_NONE)
        stack.ending = ENDING_NO_STACK;
    else if (is_kernel_thread)
        stack.ending = ENDING_KERNEL_THREAD;
    return stack;
}

static struct error *weigh(struct replay *replay, const struct perf_period *period,
                           struct profile_sample sample)
{
    struct perf_metrics *metrics = replay->metrics;
    if (period->attribute == metrics->clock) {
        sample.metric = metrics->samples;
        sample.weight = 1;
        TRY(weights_add(&metrics->weights, sample));
        replay->totals.cpu_ns += period->period;
    }
    sample.metric = metrics->by_attribute.items[period->attribute];
    sample.weight = period->period;
    return sample.metric == PERF_NO_METRIC ? NULL : weights_add(&metrics->weights, sample);
}

static struct error *take_sample(struct replay *replay, struct perf_entry *entry)
{
    struct event *event = &entry->event;
    uint64_t *kernel_addresses = (uint64_t *)event->capture.kernel_addresses;
    for (size_t i = 0; i < event->capture.kernel_depth; i++)
        kernel_addresses[i] = perf_kernel_address(&replay->archive->kernel, kernel_addresses[i]);
    replay->has_kernel_frames |= event->capture.kernel_depth > 0;
    struct thread *thread = tasks_thread_of(&replay->pipeline.target.tasks, event);
    struct sampled_stack stack = stack_of(replay, thread, entry);
    replay->import->result->samples++;
    replay->import->result->whole_samples += !stack.ending;
    struct log *log = &replay->pipeline.log;
    struct profile_sample sample = log_place(log, &stack);
    sample.time_ns = event->time_ns - MIN(event->time_ns, log->start_ns);
    sample.thread = log_thread(log, thread);
    for (size_t i = 0; i < entry->period_count; i++)
        TRY(weigh(replay, &entry->periods[i], sample));
    return NULL;
}

/* A new process has a copy of its parent's regions, and so may all the others. */
static struct error *check_regions(const struct replay *replay, const struct event *notice)
{
    struct thread *thread = tasks_find(&replay->pipeline.target.tasks, notice->tid);
    size_t regions = thread ? thread->process->space.regions.count : 0;
    bool is_new_process = notice->kind == EVENT_FORK && notice->pid == notice->tid;
    size_t inherited = is_new_process ? regions * replay->pipeline.target.tasks.threads.count : 0;
    if (regions > MOST_REGIONS)
        return error_new("a process has more than %d mappings of code", MOST_REGIONS);
    if (inherited > MOST_INHERITED_REGIONS)
        return error_new("its processes inherit more than %d mappings of code",
                         MOST_INHERITED_REGIONS);
    struct budget trial = replay->import->budget;
    budget_spend(&trial, inherited * sizeof(struct code_region));
    return budget_check(&trial);
}

static struct error *take_notice(struct replay *replay, const struct event *notice)
{
    size_t known_images = replay->pipeline.target.images.all.count;
    pipeline_take(&replay->pipeline, notice);
    if (notice->kind == EVENT_MAPPING && replay->pipeline.target.images.all.count > known_images)
        budget_spend(&replay->import->budget,
                     IMAGE_COST + PATH_COPIES * strlen(notice->mapping.path));
    if (log_is_crowded(&replay->pipeline.log))
        log_close_unused(&replay->pipeline.log);
    return check_regions(replay, notice);
}

struct error *replay_take(struct replay *replay, struct perf_entry *entry)
{
    const struct event *event = &entry->event;
    replay->pipeline.log.start_ns = replay->pipeline.log.start_ns ?: event->time_ns;
    bool is_late = event->time_ns < replay->now_ns;
    replay->now_ns = MAX(replay->now_ns, event->time_ns);
    if (event->kind == EVENT_CAPTURE) {
        TRY(take_sample(replay, entry));
    } else if (event->kind == EVENT_LOST_CAPTURES || event->kind == EVENT_DROPPED_CAPTURES ||
               event->kind == EVENT_THROTTLE) {
        pipeline_take(&replay->pipeline, event);
    } else if (entry->is_of_kernel) {
        perf_archive_map_kernel(replay->archive, &event->mapping);
    } else {
        replay->late_notices += is_late;
        TRY(take_notice(replay, event));
    }
    if (replay->pipeline.target.tasks.threads.count > MOST_THREADS)
        return error_new("it has more than %d threads at once", MOST_THREADS);
    return NULL;
}

void replay_finish(struct replay *replay, uint64_t lost_in_all)
{
    struct import *import = replay->import;
    const struct losses *losses = &replay->pipeline.losses;
    replay->totals.lost_samples = MAX(losses->in_rings, lost_in_all) + losses->dropped;
    replay->totals.throttles = losses->throttles;
    weights_write(&replay->metrics->weights, import->writer);
    tasks_deinit(&replay->pipeline.target.tasks);
    log_finish(&replay->pipeline.log);
    if (replay->has_kernel_frames && !replay->archive->kernel.list)
        import_warn(import, "kernel frames have no names: this user cannot read the symbols of the "
                            "kernel that was recorded");
    if (replay->late_notices)
        import_warn(import,
                    "mappings, forks or execs that came too late to be put in order: %" PRIu64,
                    replay->late_notices);
    if (replay->totals.lost_samples)
        profile_write_note(import->writer,
                           "perf's count of lost samples includes any lost mappings, "
                           "forks and execs");
    if (replay->has_chains)
        profile_write_note(import->writer,
                           "perf's call chains were taken as they are; where code "
                           "keeps no frame pointer, they skip callers or go astray");
    if (replay->archive->has_inode_match)
        profile_write_note(import->writer, "binaries for which perf noted no build ID were "
                                           "recognized by their inodes and times");
    replay->totals.duration_ns = replay->now_ns - replay->pipeline.log.start_ns;
    profile_write_totals(import->writer, &replay->totals);
    import->result->lost_samples = replay->totals.lost_samples;
}
