#include "log/log.h"

#include <malloc.h>

#include "base/hash.h"
#include "base/sort.h"
#include "binary/elf/digest.h"
#include "log/scripts.h"

/* A frame's key is its address and its step. The top bits of an image's addresses are all alike,
 * so those that make room can be told from the next. */
enum { STEP_BITS = 2 };

enum { MOST_UNUSED_IMAGES = 64, MOST_RUNTIME_NAMES = 16 << 10 };

struct logged_frame {
    struct walk_frame frame;
    uint32_t node;
};

static struct image_log *image_log_of(struct log *log, uint32_t number)
{
    while (log->images.count <= number)
        vector_push(&log->images, (struct image_log){0});
    return &log->images.items[number];
}

static uint32_t write_binary(const struct log *log, const struct image *image)
{
    static const enum profile_binary_kind kinds[] = {
        [IMAGE_OF_FILE] = PROFILE_BINARY_ELF,
        [IMAGE_OF_JIT] = PROFILE_BINARY_JIT,
        [IMAGE_OF_KERNEL] = PROFILE_BINARY_KERNEL,
        [IMAGE_OF_UNKNOWN] = PROFILE_BINARY_UNKNOWN,
    };
    const char *boot_id = image->kind == IMAGE_OF_KERNEL ? log->target->images.system->boot_id : "";
    struct profile_binary binary = {kinds[image->kind], image->dump_path ?: image->path, boot_id,
                                    .language = image->runs};
    if (image->binary) {
        const struct elf_file *file = binary_file(image->binary);
        binary.build_id = file->build_id;
        binary.modified_unix_ns = digest_modified_unix_ns(&file->status);
        binary.code_digest =
            !*file->build_id && elf_file_is_unchanged(file) ? digest_code(file) : 0;
    }
    return profile_write_binary(log->writer, &binary);
}

static uint32_t source_of(struct log *log, const struct runtime_name *name)
{
    uint64_t key = hash_text(name->file) + name->language;
    /* Only a recording has a start. A snapshot shows no source text. */
    pid_t pid = log->start_ns ? log->target->weaver.round_pid : 0;
    if (map_get(&log->sources, key) == MAP_ABSENT)
        map_set(
            &log->sources, key,
            script_write(log->writer, log->target->images.system, pid, name->file, name->language));
    return map_get(&log->sources, key);
}

/* It gets its name at once, since nothing else could give it one later. */
static uint32_t write_runtime_frame(struct log *log, uint64_t address)
{
    const struct runtime_name *name = runtime_names_find(&log->target->weaver.names, address);
    uint32_t frame =
        profile_write_frame(log->writer, &(struct profile_frame){address, source_of(log, name)});
    profile_write_lines(log->writer, frame,
                        &(struct profile_line_text){name->function, name->file, name->line}, 1, 0);
    return frame;
}

uint32_t log_frame(struct log *log, const struct walk_frame *frame)
{
    static const enum profile_step steps[] = {
        [ROW_FROM_TABLE] = PROFILE_STEP_TABLE,
        [ROW_FROM_FRAME_POINTER] = PROFILE_STEP_FRAME_POINTER,
        [ROW_INFERRED] = PROFILE_STEP_INFERRED,
        [ROW_CORRECTED] = PROFILE_STEP_CORRECTED,
    };
    uint64_t key = frame->link_address << STEP_BITS | steps[frame->origin];
    struct image_log *logged = image_log_of(log, frame->image);
    uint32_t number = map_get(&logged->frames, key);
    if (number != MAP_ABSENT)
        return number;
    if (frame->image == IMAGE_LANGUAGES)
        return map_intern(&logged->frames, key, write_runtime_frame(log, frame->link_address));
    if (!logged->frames.count)
        logged->profile_binary = write_binary(log, images_get(&log->target->images, frame->image));
    number = profile_write_frame(
        log->writer,
        &(struct profile_frame){frame->link_address, logged->profile_binary, steps[frame->origin]});
    map_set(&logged->frames, key, number);
    return number;
}

/* A label's address follows from its text, so that it is the same frame in every profile. */
uint32_t log_label(struct log *log, enum label_kind kind, const char *text)
{
    static const char *const paths[] = {[LABEL_STATE] = "[state]", [LABEL_WATCHED] = "[watched]"};
    struct labels *labels = &log->labels[kind];
    uint32_t number = string_pool_number(&labels->texts, text);
    if (number < labels->frames.count)
        return labels->frames.items[number];
    if (number == 0)
        labels->profile_binary = profile_write_binary(
            log->writer, &(struct profile_binary){PROFILE_BINARY_UNKNOWN, paths[kind], "",
                                                  .holds_states = kind == LABEL_STATE});
    uint32_t frame = profile_write_frame(
        log->writer, &(struct profile_frame){hash_text(text) >> 16, labels->profile_binary});
    profile_write_lines(log->writer, frame, &(struct profile_line_text){text, ""}, 1, 0);
    vector_push(&labels->frames, frame);
    return frame;
}

static uint32_t leaf_node(struct log *log, const struct sampled_stack *stack)
{
    const struct walk_frame *root = &stack->frames[stack->count - 1];
    size_t shared = 0, most = MIN(stack->count, log->path.count);
    while (shared < most &&
           memcmp(&log->path.items[shared].frame, root - shared, sizeof *root) == 0)
        shared++;
    log->path.count = shared;
    uint32_t node = shared ? vector_last(&log->path)->node : PROFILE_NO_NODE;
    for (size_t depth = shared; depth < stack->count; depth++) {
        const struct walk_frame *frame = root - depth;
        node = profile_write_node(log->writer, node, log_frame(log, frame));
        vector_push(&log->path, (struct logged_frame){*frame, node});
    }
    return node;
}

static void add_to_tally(struct log *log, const struct profile_sample *sample)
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

struct profile_sample log_place(struct log *log, const struct sampled_stack *stack)
{
    return (struct profile_sample){
        .node = stack->count ? leaf_node(log, stack) : PROFILE_NO_NODE,
        .ending = profile_write_ending(log->writer, stack->ending, ending_reason(stack->ending)),
    };
}

uint32_t log_thread(struct log *log, struct thread *thread)
{
    const struct process *process = thread->process;
    if (thread->profile_thread != MAP_ABSENT)
        return thread->profile_thread;
    uint32_t number = log->processes ? map_get(log->processes, process->pid) : MAP_ABSENT;
    thread->profile_thread = profile_write_thread(
        log->writer, &(struct profile_thread){process->pid, thread->tid, process->name,
                                              thread->name, number == MAP_ABSENT ? 0 : number + 1});
    return thread->profile_thread;
}

void log_put(struct log *log, struct thread *thread, struct profile_sample sample)
{
    struct profile_sample written = sample;
    written.time_ns -= MIN(sample.time_ns, log->start_ns);
    written.thread = log_thread(log, thread);
    written.metric += log->first_metric;
    profile_write_sample(log->writer, &written);
    add_to_tally(log, &sample);
    if (log->on_periods && sample.metric == log->periods_metric)
        log->on_periods(log->context, thread, sample);
}

void log_sample(struct log *log, struct thread *thread, uint64_t time_ns,
                const struct sampled_stack *stack, uint16_t metric, uint64_t weight)
{
    struct profile_sample sample = log_place(log, stack);
    sample.time_ns = time_ns;
    sample.metric = metric;
    sample.weight = weight;
    log_put(log, thread, sample);
}

bool log_note(struct log *log, const char *text)
{
    size_t known = log->notes.strings.count;
    bool is_new = string_pool_number(&log->notes, text) == known;
    if (is_new)
        profile_write_note(log->writer, text);
    return is_new;
}

static void forget_runtime_frames(struct log *log)
{
    map_deinit(&image_log_of(log, IMAGE_LANGUAGES)->frames);
    map_deinit(&log->sources);
    runtime_names_clear(&log->target->weaver.names);
    profile_writer_forget_strings(log->writer);
}

static void name_new_frames(struct log *log, uint32_t number, bool forgets)
{
    struct image_log *logged = image_log_of(log, number);
    struct naming naming = {images_get(&log->target->images, number),
                            logged->profile_binary,
                            log->target->images.system,
                            log->is_monotonic ? log->start_ns : 0,
                            log->writer,
                            log->listener,
                            .kept_kernel = log->names_early ? &log->kernel : NULL};
    vector_reserve(&naming.frames, logged->frames.count);
    uint64_t key;
    uint32_t frame;
    for (size_t position = 0; map_next(&logged->frames, &position, &key, &frame);)
        if (frame >= logged->named_end)
            vector_push(&naming.frames, (struct unnamed_frame){(int64_t)key >> STEP_BITS, frame,
                                                               key % (1 << STEP_BITS)});
    VECTOR_EACH(each, &naming.frames)
        logged->named_end = MAX(logged->named_end, each->number + 1);
    if (forgets) {
        map_deinit(&logged->frames);
        logged->named_end = 0;
    }
    logged->named_count = logged->frames.count;
    vector_sort_by(&naming.frames, link_address);
    if (naming.frames.count)
        names_write(&naming, &log->late);
    vector_deinit(&naming.frames);
}

/* The image then has no frames in the profile. */
static void name_frames(struct log *log, uint32_t number)
{
    if (number == IMAGE_LANGUAGES)
        forget_runtime_frames(log);
    name_new_frames(log, number, true);
}

/* An address of generated code may soon hold another function, so its frames are not used again. */
void log_name_so_far(struct log *log)
{
    log->names_early = true;
    log->path.count = 0;
    for (uint32_t number = 0; number < log->images.count; number++) {
        const struct image_log *logged = &log->images.items[number];
        if (number != IMAGE_LANGUAGES && logged->frames.count > logged->named_count)
            name_new_frames(log, number,
                            images_get(&log->target->images, number)->kind == IMAGE_OF_JIT);
    }
}

static void name_and_close(struct log *log, uint32_t number)
{
    name_frames(log, number);
    images_close(&log->target->images, number);
}

static bool has_many_runtime_frames(const struct log *log)
{
    return log->target->weaver.names.all.count > MOST_RUNTIME_NAMES;
}

bool log_is_crowded(const struct log *log)
{
    return log->target->images.unused.count > MOST_UNUSED_IMAGES || has_many_runtime_frames(log);
}

void log_close_unused(struct log *log)
{
    const struct images *images = &log->target->images;
    log->listener->is_offline = true;
    while (images->unused.count > MOST_UNUSED_IMAGES / 2)
        name_and_close(log, images->unused.items[0]);
    log->listener->is_offline = false;
    if (has_many_runtime_frames(log))
        forget_runtime_frames(log);
}

/* All that has a number in the profile, or is known to be in it. */
static void forget_profile(struct log *log)
{
    VECTOR_EACH(logged, &log->images)
        map_deinit(&logged->frames);
    for (size_t kind = 0; kind < LABEL_KINDS; kind++) {
        string_pool_deinit(&log->labels[kind].texts);
        vector_deinit(&log->labels[kind].frames);
    }
    map_deinit(&log->sources);
    string_pool_deinit(&log->notes);
    vector_deinit(&log->path);
    namer_close(log->kernel);
    log->kernel = NULL;
}

void log_turn_over(struct log *log, struct profile_writer *next)
{
    for (size_t number = 0; number < log->images.count; number++)
        name_frames(log, number);
    late_names_write(&log->late, log->writer, log->listener);
    forget_profile(log);
    VECTOR_EACH(thread, &log->target->tasks.threads)
        (*thread)->profile_thread = MAP_ABSENT;
    log->writer = next;
}

static int compare_by_frames(const void *one, const void *other, void *log)
{
    size_t count = image_log_of(log, *(const uint32_t *)one)->frames.count;
    size_t other_count = image_log_of(log, *(const uint32_t *)other)->frames.count;
    return COMPARE(count, other_count);
}

/* Debug information takes the most memory of all, and should not come on top of what has grown with
 * the length of the recording. So the image with the most frames is given up first. The others go
 * from the least busy to the busiest, which needs the most of its debug information. */
void log_finish(struct log *log)
{
    const struct images *images = &log->target->images;
    AUTO_VECTOR(uint32_t) open = {0};
    vector_reserve(&open, images->all.count);
    for (uint32_t number = 0; number < images->all.count; number++)
        if (images_get(images, number))
            vector_push(&open, number);
    qsort_r(open.items, open.count, sizeof *open.items, compare_by_frames, log);
    profile_writer_forget_nodes(log->writer);
    if (open.count)
        name_and_close(log, open.items[--open.count]);
    VECTOR_EACH(number, &open) {
        if (number == open.items || number == vector_last(&open))
            malloc_trim(0);
        name_and_close(log, *number);
    }
    late_names_write(&log->late, log->writer, log->listener);
}

void log_deinit(struct log *log)
{
    forget_profile(log);
    vector_deinit(&log->images);
    late_names_deinit(&log->late);
}
