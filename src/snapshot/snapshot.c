#include "snapshot/snapshot.h"

#include "base/clock.h"

void snapshot_list_frames(const struct snapshot *snapshot, const struct snapshot_thread *thread,
                          snapshot_frames *frames)
{
    const struct profile *profile = &snapshot->profile;
    uint32_t node = thread->stack.node;
    frames->count = 0;
    VECTOR_EACH(address, &thread->addresses) {
        const struct profile_frame *frame = profile_node_frame(profile, node);
        const struct profile_binary *binary = &profile->binaries.items[frame->binary];
        for (uint32_t i = frame->line_count; i--;) {
            const struct profile_line *line = &profile->lines.items[frame->first_line + i];
            vector_push(frames,
                        (struct snapshot_frame){profile->functions.items[line->function].name,
                                                line->file, binary, line->number, *address, i > 0});
        }
        node = profile->nodes.items[node].parent;
    }
}

static void end_pipeline(struct snapshot *snapshot)
{
    pipeline_deinit(&snapshot->pipeline);
    profile_writer_close(snapshot->pipeline.log.writer);
    snapshot->pipeline = (struct pipeline){0};
}

void snapshot_deinit(struct snapshot *snapshot)
{
    end_pipeline(snapshot);
    VECTOR_EACH(thread, &snapshot->threads)
        vector_deinit(&thread->addresses);
    vector_deinit(&snapshot->threads);
    profile_deinit(&snapshot->profile);
}

struct error *snapshot_start(struct snapshot *snapshot, const struct system *system,
                             struct namer_listener listener)
{
    struct profile_writer *writer;
    TRY(profile_writer_open_in_memory(&(struct profile_origin){"", system->arch->name, ""},
                                      &writer));
    profile_write_metric(writer, &(struct profile_metric){"threads"});
    snapshot->arch = system->arch;
    pipeline_init(&snapshot->pipeline, system, writer, listener);
    target_read_runtimes(&snapshot->pipeline.target);
    target_keep_places(&snapshot->pipeline.target);
    return NULL;
}

void snapshot_set_stack(struct snapshot *snapshot, struct snapshot_thread *thread,
                        const struct sampled_stack *stack)
{
    thread->stack = log_place(&snapshot->pipeline.log, stack);
    thread->addresses.count = 0;
    for (size_t i = 0; i < stack->count; i++)
        vector_push(&thread->addresses, stack->places[i].pc);
}

/* A thread without frames needs a node all the same. */
struct error *snapshot_add(struct snapshot *snapshot, struct snapshot_thread *thread)
{
    struct log *log = &snapshot->pipeline.log;
    struct profile_sample sample = thread->stack;
    if (!thread->addresses.count)
        sample.node = profile_write_node(log->writer, PROFILE_NO_NODE,
                                         log_frame(log, &(struct walk_frame){0, IMAGE_UNKNOWN}));
    sample.time_ns = clock_now_ns();
    sample.weight = 1;
    struct thread *task = tasks_find(&log->target->tasks, thread->tid);
    log_put(log, task, sample);
    memcpy(thread->name, task->name, sizeof thread->name);
    memcpy(snapshot->name, task->process->name, sizeof snapshot->name);
    vector_push(&snapshot->threads, *thread);
    snapshot->frame_count += thread->addresses.count;
    *thread = (struct snapshot_thread){0};
    if (snapshot->threads.count > SNAPSHOT_MOST_THREADS)
        return error_new("it has more than %d threads", SNAPSHOT_MOST_THREADS);
    if (snapshot->frame_count > SNAPSHOT_MOST_FRAMES)
        return error_new("its stacks have more than %d frames", SNAPSHOT_MOST_FRAMES);
    return NULL;
}

static int compare_threads(const void *one, const void *other)
{
    const struct snapshot_thread *a = one, *b = other;
    return COMPARE(!a->signal, !b->signal) ?: COMPARE(a->tid, b->tid);
}

struct error *snapshot_finish(struct snapshot *snapshot)
{
    struct log *log = &snapshot->pipeline.log;
    tasks_deinit(&log->target->tasks);
    log_finish(log);
    TRY(profile_writer_flush(log->writer));
    TRY(profile_read(&snapshot->profile, profile_writer_path(log->writer),
                     PROFILE_WITHOUT_TIMELINE));
    end_pipeline(snapshot);
    for (size_t i = 0; i < snapshot->threads.count; i++)
        snapshot->threads.items[i].stack = snapshot->profile.samples.items[i];
    vector_sort(&snapshot->threads, compare_threads);
    return NULL;
}
