#include "log/sample_log.h"

struct logged_frame {
    struct walk_frame frame;
    uint32_t node;
};

static uint32_t leaf_node(struct sample_log *log, const struct sampled_stack *stack)
{
    struct profile_writer *writer = log->images->writer;
    const struct walk_frame *root = &stack->frames[stack->count - 1];
    size_t shared = 0, most = MIN(stack->count, log->path.count);
    while (shared < most &&
           memcmp(&log->path.items[shared].frame, root - shared, sizeof *root) == 0)
        shared++;
    log->path.count = shared;
    uint32_t node = shared ? vector_last(&log->path)->node : PROFILE_NO_NODE;
    for (size_t depth = shared; depth < stack->count; depth++) {
        const struct walk_frame *frame = root - depth;
        uint32_t number = image_frame(images_get(log->images, frame->image), writer, frame);
        node = profile_write_node(writer, node, number);
        vector_push(&log->path, (struct logged_frame){*frame, node});
    }
    return node;
}

static void add_to_tally(struct sample_log *log, const struct profile_sample *sample)
{
    struct sample_tally *tally = &log->tally;
    bool is_periods = sample->metric == log->periods_metric;
    tally->periods += is_periods ? sample->weight : 0;
    if (sample->metric != 0)
        return;
    tally->count += is_periods ? sample->weight : 1;
    tally->weight += sample->weight;
    tally->whole_weight += sample->ending ? 0 : sample->weight;
}

struct profile_sample sample_log_place(struct sample_log *log, const struct sampled_stack *stack)
{
    struct profile_writer *writer = log->images->writer;
    return (struct profile_sample){
        .node = stack->count ? leaf_node(log, stack) : PROFILE_NO_NODE,
        .ending = profile_write_ending(writer, stack->ending, ending_reason(stack->ending)),
    };
}

uint32_t sample_log_thread(struct sample_log *log, struct thread *thread)
{
    struct profile_writer *writer = log->images->writer;
    const struct process *process = thread->process;
    if (thread->profile_thread == MAP_ABSENT)
        thread->profile_thread =
            profile_write_thread(writer, &(struct profile_thread){process->pid, thread->tid,
                                                                  process->name, thread->name});
    return thread->profile_thread;
}

void sample_log_put(struct sample_log *log, struct thread *thread, struct profile_sample sample)
{
    struct profile_sample written = sample;
    written.time_ns -= MIN(sample.time_ns, log->start_ns);
    written.thread = sample_log_thread(log, thread);
    written.metric += log->first_metric;
    profile_write_sample(log->images->writer, &written);
    add_to_tally(log, &sample);
    if (log->on_periods && sample.metric == log->periods_metric)
        log->on_periods(log->context, thread, sample);
}

void sample_log_add(struct sample_log *log, struct thread *thread, uint64_t time_ns,
                    const struct sampled_stack *stack, uint16_t metric, uint64_t weight)
{
    struct profile_sample sample = sample_log_place(log, stack);
    sample.time_ns = time_ns;
    sample.metric = metric;
    sample.weight = weight;
    sample_log_put(log, thread, sample);
}

void sample_log_deinit(struct sample_log *log)
{
    vector_deinit(&log->path);
}
