#include "profile/writer.h"

#include <sys/mman.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "profile/format.h"

enum {
    CHUNK_TARGET_SIZE = 256 << 10,
    COMPRESSION_LEVEL = 3,
    LONGEST_CHAIN = 4096,
    /* Past this many, nodes are forgotten and written again when they recur. */
    REMEMBERED_NODES = 90000,
};

const struct file_kind profile_file_kind = {"profile", FILE_MAGIC(FORMAT_MAGIC), .keeps_old = true,
                                            .usual_name = DEFAULT_PROFILE};

struct profile_writer {
    struct output output;
    struct claim claim;           /* of its path, unless that is a stream */
    struct guarded_file *guarded; /* in the place of both, or NULL */
    struct error *failure;
    ZSTD_CCtx *compressor;
    struct buffer chunk;  /* whole records, not yet compressed */
    struct buffer fields; /* the record being built */
    struct buffer chain;  /* an open RECORD_NODES, which a child of the last node extends */

    uint32_t metric_count, binary_count, thread_count, frame_count, node_count;
    uint32_t last_named_frame, last_frame_of_node, last_counted_node, last_costed_frame;
    uint32_t unplaced_frame; /* or PROFILE_NO_FRAME */
    uint64_t last_time_us, last_start_ns;
    uint32_t forgotten_strings;
    struct map nodes;
    struct string_pool strings, endings;
};

static void write_bytes(struct profile_writer *writer, const void *bytes, size_t size)
{
    if (writer->failure)
        return;
    struct guarded_file *guarded = writer->guarded;
    FILE *stream = guarded ? guarded->copy : writer->output.stream;
    if (fwrite(bytes, 1, size, stream) != size || fflush(stream) != 0)
        writer->failure = error_from_errno("cannot write %s", profile_writer_path(writer));
    else if (guarded)
        writer->failure = guarded_file_flush(guarded);
}

static void write_chunk(struct profile_writer *writer)
{
    struct buffer *chunk = &writer->chunk;
    size_t room = ZSTD_compressBound(chunk->size);
    AUTO_FREE void *packed = xmalloc(room);
    size_t size = ZSTD_compress2(writer->compressor, packed, room, chunk->bytes, chunk->size);
    /* With room for the worst case, only an allocation can have failed. */
    write_bytes(writer, memory_check(ZSTD_isError(size) ? NULL : packed), size);
    chunk->size = 0;
}

static void move_to_chunk(struct profile_writer *writer, enum record_type type,
                          struct buffer *fields)
{
    buffer_uleb(&writer->chunk, type);
    buffer_uleb(&writer->chunk, fields->size);
    buffer_bytes(&writer->chunk, fields->bytes, fields->size);
    fields->size = 0;
    if (writer->chunk.size >= CHUNK_TARGET_SIZE)
        write_chunk(writer);
}

static void end_chain(struct profile_writer *writer)
{
    if (writer->chain.size)
        move_to_chunk(writer, RECORD_NODES, &writer->chain);
}

static void end_record(struct profile_writer *writer, enum record_type type)
{
    move_to_chunk(writer, type, &writer->fields);
}

static void put_number(struct profile_writer *writer, uint64_t number)
{
    buffer_uleb(&writer->fields, number);
}

static void put_text(struct profile_writer *writer, const char *text)
{
    buffer_bytes(&writer->fields, text, strnlen(text, FORMAT_MAX_TEXT_SIZE));
    buffer_string(&writer->fields, "");
}

static void write_start(struct profile_writer *writer, const struct profile_origin *origin)
{
    uint32_t version = htole32(FORMAT_VERSION);
    write_bytes(writer, FORMAT_MAGIC, FORMAT_MAGIC_SIZE);
    write_bytes(writer, &version, sizeof version);
    put_text(writer, origin->command);
    put_text(writer, origin->machine);
    put_text(writer, origin->sampler);
    put_number(writer, origin->start_unix_ns);
    put_number(writer, origin->period_ns);
    put_number(writer, origin->sees_kernel);
    put_number(writer, origin->has_call_sites);
    put_number(writer, origin->is_tick_bound);
    put_number(writer, origin->hides_breaks);
    put_number(writer, origin->command_is_path);
    end_record(writer, RECORD_ORIGIN);
}

static struct profile_writer *create(struct output output, struct guarded_file *guarded,
                                     const struct profile_origin *origin)
{
    struct profile_writer *writer = xcalloc(1, sizeof *writer);
    writer->output = output;
    writer->guarded = guarded;
    writer->compressor = memory_check(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, true);
    writer->unplaced_frame = PROFILE_NO_FRAME;
    string_pool_number(&writer->endings, "");
    write_start(writer, origin);
    return writer;
}

struct error *profile_writer_open(const char *path, const struct profile_origin *origin,
                                  struct profile_writer **opened)
{
    AUTO(claim_deinit) struct claim claim = {0};
    if (!output_is_stream(path)) {
        TRY(claim_take(&claim, path, &profile_file_kind));
        TRY(claim_check_way(&claim));
    }
    struct output output = {0};
    struct error *error = output_open(&output, path, OUTPUT_PRIVATE);
    if (error) {
        output_deinit(&output);
        return error;
    }
    *opened = create(output, NULL, origin);
    (*opened)->claim = claim;
    claim = (struct claim){0};
    return NULL;
}

struct profile_writer *profile_writer_open_guarded(struct guarded_file *file,
                                                   const struct profile_origin *origin)
{
    return create((struct output){0}, file, origin);
}

struct error *profile_writer_open_in_memory(const struct profile_origin *origin,
                                            struct profile_writer **opened)
{
    int fd = memfd_create("profile", MFD_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot make a profile in memory");
    struct output output = {memory_check(fdopen(fd, "w")),
                            xstrdup(output_descriptor_path(fd).text)};
    *opened = create(output, NULL, origin);
    return NULL;
}

const char *profile_writer_path(const struct profile_writer *writer)
{
    return writer->guarded ? writer->guarded->path : writer->output.path;
}

struct error *profile_writer_publish(struct profile_writer *writer)
{
    if (writer->guarded) {
        guarded_file_publish(writer->guarded);
        return NULL;
    }
    if (writer->output.temporary)
        TRY(claim_make_way(&writer->claim));
    return output_commit(&writer->output);
}

void profile_writer_close(struct profile_writer *writer)
{
    if (!writer)
        return;
    output_deinit(&writer->output);
    claim_deinit(&writer->claim);
    error_free(writer->failure);
    ZSTD_freeCCtx(writer->compressor);
    buffer_deinit(&writer->chunk);
    buffer_deinit(&writer->fields);
    buffer_deinit(&writer->chain);
    map_deinit(&writer->nodes);
    string_pool_deinit(&writer->strings);
    string_pool_deinit(&writer->endings);
    free(writer);
}

uint16_t profile_write_metric(struct profile_writer *writer, const struct profile_metric *metric)
{
    put_text(writer, metric->name);
    put_text(writer, metric_unit_names[metric->unit]);
    put_number(writer, metric->heap_interval);
    put_number(writer, metric->method);
    put_number(writer, metric->merge);
    put_number(writer, metric->times);
    put_number(writer, metric->quantity);
    put_number(writer, metric->counts_work);
    put_number(writer, metric->skips_user);
    put_number(writer, metric->skips_kernel);
    end_record(writer, RECORD_METRIC);
    return writer->metric_count++;
}

uint32_t profile_write_binary(struct profile_writer *writer, const struct profile_binary *binary)
{
    put_number(writer, binary->kind);
    put_text(writer, binary->path);
    put_text(writer, binary->build_id);
    put_number(writer, binary->modified_unix_ns);
    put_number(writer, binary->code_digest);
    put_number(writer, binary->holds_states);
    put_number(writer, binary->language);
    end_record(writer, RECORD_BINARY);
    return writer->binary_count++;
}

void profile_write_source(struct profile_writer *writer, const struct profile_source *source)
{
    put_number(writer, source->binary);
    put_text(writer, source->path);
    put_number(writer, source->digest);
    end_record(writer, RECORD_SOURCE);
}

uint32_t profile_write_thread(struct profile_writer *writer, const struct profile_thread *thread)
{
    put_number(writer, thread->pid);
    put_number(writer, thread->tid);
    put_text(writer, thread->process_name);
    put_text(writer, thread->name);
    if (thread->process)
        put_number(writer, thread->process);
    end_record(writer, RECORD_THREAD);
    return writer->thread_count++;
}

void profile_write_process(struct profile_writer *writer, uint32_t number,
                           const struct profile_process *process)
{
    put_number(writer, number);
    put_number(writer, process->pid);
    put_number(writer, process->parent_pid);
    put_text(writer, process->name);
    put_text(writer, process->command);
    put_text(writer, process->title);
    put_text(writer, process->cgroup);
    put_number(writer, process->has_start);
    put_number(writer, process->start_ns);
    put_number(writer, process->has_end);
    put_number(writer, process->end_ns);
    put_number(writer, process->is_cpu_final);
    put_number(writer, process->cpu_ns);
    put_number(writer, process->is_peak_final);
    put_number(writer, process->peak_bytes);
    buffer_sleb(&writer->fields, process->exit_status);
    put_number(writer, process->is_kernel_thread);
    end_record(writer, RECORD_PROCESS);
}

uint32_t profile_write_frame(struct profile_writer *writer, const struct profile_frame *frame)
{
    put_number(writer, frame->binary);
    put_number(writer, frame->step);
    put_number(writer, frame->link_address);
    end_record(writer, RECORD_FRAME);
    return writer->frame_count++;
}

void profile_writer_forget_nodes(struct profile_writer *writer)
{
    map_deinit(&writer->nodes);
}

uint32_t profile_write_node(struct profile_writer *writer, uint32_t parent, uint32_t frame)
{
    if (writer->nodes.count >= REMEMBERED_NODES)
        profile_writer_forget_nodes(writer);
    uint32_t node = map_intern(&writer->nodes, map_pair(parent, frame), writer->node_count);
    if (node != writer->node_count)
        return node;
    if (parent != node - 1 || writer->chain.size >= LONGEST_CHAIN)
        end_chain(writer);
    if (!writer->chain.size)
        buffer_uleb(&writer->chain, parent == PROFILE_NO_NODE ? 0 : node - parent);
    buffer_sleb(&writer->chain, (int64_t)frame - writer->last_frame_of_node);
    writer->last_frame_of_node = frame;
    return writer->node_count++;
}

uint16_t profile_write_ending(struct profile_writer *writer, enum ending kind, const char *reason)
{
    if (kind == ENDING_WHOLE)
        return PROFILE_WHOLE;
    size_t known = writer->endings.strings.count;
    uint32_t ending = string_pool_number(&writer->endings, reason);
    if (ending == known) {
        put_text(writer, reason);
        put_text(writer, ending_code(kind));
        end_record(writer, RECORD_ENDING);
    }
    return ending;
}

static void put_sample(struct profile_writer *writer, const struct profile_sample *sample)
{
    end_chain(writer);
    buffer_sleb(&writer->fields, (int64_t)(sample->time_ns / MICROSECOND - writer->last_time_us));
    put_number(writer, writer->node_count - 1 - sample->node);
    put_number(writer, sample->thread);
    put_number(writer, sample->ending);
    put_number(writer, sample->metric);
    put_number(writer, sample->weight);
}

void profile_write_sample(struct profile_writer *writer, const struct profile_sample *sample)
{
    put_sample(writer, sample);
    writer->last_time_us = sample->time_ns / MICROSECOND;
    end_record(writer, RECORD_SAMPLE);
}

void profile_write_change(struct profile_writer *writer, const struct profile_sample *sample,
                          bool is_fall)
{
    put_sample(writer, sample);
    put_number(writer, is_fall);
    end_record(writer, RECORD_CHANGE);
}

void profile_write_usage(struct profile_writer *writer, const struct profile_usage *usage)
{
    put_number(writer, usage->time_ns / MICROSECOND);
    put_number(writer, usage->thread);
    put_number(writer, usage->heap_bytes);
    put_number(writer, usage->resident_bytes);
    end_record(writer, RECORD_USAGE);
}

static void write_trace_metrics(struct profile_writer *writer, bool has_time)
{
    if (writer->metric_count == 0)
        profile_write_metric(writer, &metric_calls);
    if (writer->metric_count == 1 && has_time)
        profile_write_metric(writer, &metric_call_time);
}

void profile_write_tracing(struct profile_writer *writer, const struct profile_tracing *tracing)
{
    write_trace_metrics(writer, tracing->timing != PROFILE_TIMING_NONE);
    put_text(writer, tracing->hooks);
    put_number(writer, tracing->timing);
    put_number(writer, tracing->hook_cost_ps);
    put_number(writer, tracing->unplaced_calls);
    put_number(writer, tracing->has_timeline);
    put_number(writer, tracing->dropped_calls);
    put_number(writer, tracing->slower_than_ns);
    end_record(writer, RECORD_TRACING);
}

uint32_t profile_write_unplaced_frame(struct profile_writer *writer)
{
    if (writer->unplaced_frame == PROFILE_NO_FRAME) {
        uint32_t binary = profile_write_binary(
            writer, &(struct profile_binary){PROFILE_BINARY_UNKNOWN, "[unknown]", ""});
        writer->unplaced_frame =
            profile_write_frame(writer, &(struct profile_frame){.binary = binary});
        profile_write_lines(writer, writer->unplaced_frame,
                            &(struct profile_line_text){"[unplaced]", ""}, 1, 0);
    }
    return writer->unplaced_frame;
}

uint32_t profile_write_context(struct profile_writer *writer, const struct profile_node *context)
{
    end_chain(writer);
    put_number(writer,
               context->parent == PROFILE_NO_NODE ? 0 : writer->node_count - context->parent);
    put_number(writer, context->frame);
    put_number(writer, context->site == PROFILE_NO_FRAME ? 0 : context->site + 1);
    end_record(writer, RECORD_CONTEXT);
    return writer->node_count++;
}

static void put_counted_node(struct profile_writer *writer, uint32_t node, uint32_t thread)
{
    buffer_sleb(&writer->fields, (int64_t)node - writer->last_counted_node);
    writer->last_counted_node = node;
    put_number(writer, thread);
}

void profile_write_count(struct profile_writer *writer, uint32_t node, uint32_t thread,
                         uint64_t calls, uint64_t self_ns)
{
    write_trace_metrics(writer, self_ns != 0);
    put_counted_node(writer, node, thread);
    put_number(writer, calls);
    put_number(writer, self_ns);
    end_record(writer, RECORD_COUNT);
}

void profile_write_own_cost(struct profile_writer *writer, const struct profile_own_cost *cost)
{
    buffer_sleb(&writer->fields, (int64_t)cost->frame - writer->last_costed_frame);
    writer->last_costed_frame = cost->frame;
    put_number(writer, cost->thread == PROFILE_ALL_THREADS ? 0 : cost->thread + 1);
    put_number(writer, cost->metric);
    put_number(writer, cost->weight);
    end_record(writer, RECORD_OWN_COST);
}

void profile_write_call(struct profile_writer *writer, const struct profile_call *call,
                        const struct profile_callee *callees)
{
    put_counted_node(writer, call->node, call->thread);
    buffer_sleb(&writer->fields, (int64_t)(call->start_ns - writer->last_start_ns));
    writer->last_start_ns = call->start_ns;
    put_number(writer, call->duration_ns);
    if (call->end || call->has_all_callees || call->callee_count) {
        put_number(writer, call->end);
        put_number(writer, call->has_all_callees);
        put_number(writer, call->callee_count);
    }
    for (size_t i = call->first_callee; i < call->first_callee + call->callee_count; i++) {
        put_number(writer, callees[i].node);
        put_number(writer, callees[i].calls);
        put_number(writer, callees[i].duration_ns);
    }
    end_record(writer, RECORD_CALL);
}

void profile_write_duration(struct profile_writer *writer, const struct profile_duration *duration)
{
    put_number(writer, duration->frame);
    put_number(writer, duration->ns);
    put_number(writer, duration->calls);
    put_number(writer, duration->unfinished_calls);
    end_record(writer, RECORD_DURATION);
}

/* Must not be called in the middle of another record. */
static uint32_t string_number(struct profile_writer *writer, const char *text)
{
    size_t known = writer->strings.strings.count;
    uint32_t number = string_pool_number(&writer->strings, text);
    if (number == known) {
        put_text(writer, text);
        end_record(writer, RECORD_STRING);
    }
    return writer->forgotten_strings + number;
}

void profile_writer_forget_strings(struct profile_writer *writer)
{
    writer->forgotten_strings += writer->strings.strings.count;
    string_pool_deinit(&writer->strings);
}

void profile_write_lines(struct profile_writer *writer, uint32_t frame,
                         const struct profile_line_text *lines, size_t count, uint32_t offset)
{
    uint32_t functions[FORMAT_MAX_LINES], files[FORMAT_MAX_LINES];
    count = MIN(count, FORMAT_MAX_LINES);
    for (size_t i = 0; i < count; i++) {
        functions[i] = string_number(writer, lines[i].function);
        files[i] = string_number(writer, lines[i].file);
    }
    buffer_sleb(&writer->fields, (int64_t)frame - writer->last_named_frame);
    writer->last_named_frame = frame;
    put_number(writer, count);
    for (size_t i = 0; i < count; i++) {
        put_number(writer, functions[i]);
        put_number(writer, files[i]);
        put_number(writer, lines[i].number);
    }
    if (offset)
        put_number(writer, offset);
    end_record(writer, RECORD_LINES);
}

void profile_write_succession(struct profile_writer *writer, uint32_t frame, uint64_t time_ns,
                              uint32_t successor)
{
    put_number(writer, frame);
    put_number(writer, time_ns);
    put_number(writer, successor);
    end_record(writer, RECORD_SUCCESSION);
}

void profile_write_note(struct profile_writer *writer, const char *note)
{
    put_text(writer, note);
    end_record(writer, RECORD_NOTE);
}

void profile_write_totals(struct profile_writer *writer, const struct profile_totals *totals)
{
    put_number(writer, totals->duration_ns);
    put_number(writer, totals->cpu_ns);
    put_number(writer, totals->kernel_ns);
    put_number(writer, totals->lost_samples);
    put_number(writer, totals->lost_notices);
    put_number(writer, totals->throttles);
    put_number(writer, totals->holds);
    put_number(writer, totals->paused_ns);
    put_number(writer, totals->threads);
    put_number(writer, totals->unfollowed_ns);
    put_number(writer, totals->between_ticks_ns);
    end_record(writer, RECORD_TOTALS);
}

void profile_write_merging(struct profile_writer *writer, const struct profile_merging *merging)
{
    put_number(writer, merging->runs);
    put_number(writer, merging->longest_period_ns);
    put_number(writer, merging->statuses_differ);
    end_record(writer, RECORD_MERGING);
}

void profile_write_merged(struct profile_writer *writer, enum profile_list list, const char *text)
{
    put_number(writer, list);
    put_text(writer, text);
    end_record(writer, RECORD_MERGED);
}

void profile_write_counting(struct profile_writer *writer, uint16_t metric,
                            const struct profile_counting *counting)
{
    put_number(writer, metric);
    put_number(writer, counting->count);
    put_number(writer, counting->wanted_ns);
    put_number(writer, counting->counted_ns);
    end_record(writer, RECORD_COUNTING);
}

void profile_write_end(struct profile_writer *writer, int exit_status)
{
    buffer_sleb(&writer->fields, exit_status);
    end_record(writer, RECORD_END);
}

struct error *profile_writer_flush(struct profile_writer *writer)
{
    end_chain(writer);
    if (writer->chunk.size)
        write_chunk(writer);
    return writer->failure ? error_new("%s", writer->failure->message) : NULL;
}
