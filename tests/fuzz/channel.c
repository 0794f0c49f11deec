/* Plays the program's part in the memory that it shares with the recorder.
 *
 * An input is a scene, a byte of options, and writes: a 4-byte offset, a 2-byte size and the bytes.
 * A size of 0 gives the recorder a turn. Whatever is written, the profile must be readable.
 *
 * The linker sends a few functions here, so that the memory is private, and an input can name no
 * real process and no file outside the current folder. */
#include "fuzz/fuzz.h"

#include <string.h>
#include <sys/stat.h>

#include "arch/host.h"
#include "base/clock.h"
#include "launch/preload.h"
#include "linux/proc.h"
#include "record/recorder.h"
#include "sample/signal/mail_reader.h"
#include "sample/signal/sampler.h"
#include "trace/advice.h"
#include "trace/caveats.h"
#include "trace/channel.h"
#include "trace/patch/patcher.h"

enum scene { SCENE_COUNTS, SCENE_TIMES, SCENE_TIMELINE, SCENE_SAMPLES, SCENE_WATCH, SCENES };
enum { WITH_PATCHES = 1, WITH_FILTER = 2, WITH_DEPTH = 4, WITH_SLOW_CALLS = 8 };
enum { MOST_CONTEXTS = 200, MOST_TURNS = 16, MOST_FRAMES = 32, GUARD_SIZE = 1 << 20 };
enum { NO_PROCESS = 1 << 30, PERIOD_NS = 1001001 };

static char *const command[] = {"prog", NULL};
static struct preload shared;

// NOLINTBEGIN(bugprone-reserved-identifier)
#define WRAP(name) __typeof__(name) __wrap_##name, __real_##name
WRAP(preload_find_agent);
WRAP(preload_init);
WRAP(proc_each_mapping);
WRAP(mail_reader_next);
WRAP(trace_advice_obstacle);

struct error *__wrap_preload_find_agent(const char *library, char **path)
{
    *path = xstrdup(library);
    return NULL;
}

struct error *__wrap_preload_init(struct preload *preload, const char *library,
                                  enum preload_place place, const char *variable, size_t size)
{
    (void)library, (void)place, (void)variable;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *memory = mmap(NULL, size + GUARD_SIZE, PROT_NONE, flags, -1, 0);
    REQUIRE(memory != MAP_FAILED && mprotect(memory, size, PROT_READ | PROT_WRITE) == 0);
    *preload = (struct preload){memory, size + GUARD_SIZE, -1, -1};
    shared = (struct preload){memory, size};
    return NULL;
}

static uint64_t inode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 1;
}

/* A traced process has the program below the place of libraries, and nothing else. */
void __wrap_proc_each_mapping(pid_t tid, void (*visit)(void *, const struct mapping *, bool),
                              void *context)
{
    if (tid > 0 && tid < NO_PROCESS)
        visit(context, &(struct mapping){0, UINT64_C(7) << 44, 0, inode_of("prog"), "prog"}, true);
}

static int32_t out_of_reach(int32_t id)
{
    return id > 0 ? id | NO_PROCESS : id;
}

bool __wrap_mail_reader_next(struct mail_reader *reader, struct mail_message *message)
{
    static struct mail mail;
    if (!__real_mail_reader_next(reader, message))
        return false;
    mail = *message->mail;
    message->mail = &mail;
    mail.pid = out_of_reach(mail.pid);
    mail.tid = out_of_reach(mail.tid);
    if (mail.kind == MAIL_FORK)
        mail.parent_tid = out_of_reach(mail.parent_tid);
    if (mail.kind == MAIL_MAPPING || mail.kind == MAIL_UNMAPPING || mail.kind == MAIL_PROGRAM) {
        const char *name = strrchr((const char *)message->body, '/');
        message->body = name ? (const uint8_t *)name + 1 : message->body;
        mail.mapping.inode = mail.mapping.inode ? inode_of((const char *)message->body) : 0;
    }
    return true;
}

const char *__wrap_trace_advice_obstacle(const char *path)
{
    return strchr(path, '/') ? NULL : __real_trace_advice_obstacle(path);
}
// NOLINTEND(bugprone-reserved-identifier)

static void ignore_warning(const char *text)
{
    (void)text;
}

static void ignore_note(void *context, const char *text)
{
    (void)context, (void)text;
}

static bool refuse_download(void *context, const char *path, uint64_t done, uint64_t total)
{
    (void)context, (void)path, (void)done, (void)total;
    return false;
}

static void play(const uint8_t *bytes, size_t size, void (*take_turn)(void *), void *context)
{
    struct __attribute__((packed)) {
        uint32_t offset;
        uint16_t size;
    } write;
    for (size_t at = 0, turns = 0; at + sizeof write <= size; at += write.size) {
        memcpy(&write, bytes + at, sizeof write);
        at += sizeof write;
        size_t offset = write.offset % shared.size;
        memcpy((char *)shared.memory + offset, bytes + at,
               MIN(write.size, MIN(size - at, shared.size - offset)));
        if (!write.size && turns++ < MOST_TURNS)
            take_turn(context);
    }
}

static struct profile_writer *open_writer(const char *sampler, bool has_call_sites)
{
    struct profile_writer *writer;
    struct profile_origin origin = {"prog", host_arch->name, sampler,
                                    1,      PERIOD_NS,       .has_call_sites = has_call_sites};
    REQUIRE(!profile_writer_open_in_memory(&origin, &writer));
    return writer;
}

static void read_back(struct profile_writer *writer)
{
    profile_write_end(writer, 0);
    REQUIRE(!profile_writer_flush(writer));
    AUTO(profile_deinit) struct profile profile;
    struct error *error =
        profile_read(&profile, profile_writer_path(writer), PROFILE_WITH_TIMELINE);
    if (error || *profile.damage)
        fprintf(stderr, "%s\n", error ? error->message : profile.damage);
    REQUIRE(!error && !*profile.damage && profile.is_finished);
    profile_writer_close(writer);
}

/* Places the stack that a sample in the latest context would have. */
static void place_sample(struct trace_collector *collector, struct trace_paths *paths)
{
    struct walk_frame frames[MOST_FRAMES];
    struct channel_node node;
    uint32_t number = trace_reader_last_node(&collector->reader), placed;
    if (!trace_reader_node(&collector->reader, number, &node))
        return;
    uint32_t thread = node.thread;
    struct sampled_stack stack = {frames};
    frames[stack.count++] = trace_objects_function(&collector->objects, &node);
    do
        frames[stack.count++] = trace_objects_site(&collector->objects, &node);
    while (stack.count < MOST_FRAMES && trace_reader_node(&collector->reader, node.parent, &node));
    trace_paths_update(paths);
    if (trace_paths_match(paths, &stack, thread, &placed) == TRACE_PLACED)
        trace_tree_write_sampled(&collector->tree, placed,
                                 trace_tree_thread(&collector->tree, thread), PERIOD_NS);
}

struct tracing {
    struct trace_collector collector;
    struct trace_paths paths;
};

static void serve(void *context)
{
    struct tracing *tracing = context;
    trace_collector_serve(&tracing->collector);
    place_sample(&tracing->collector, &tracing->paths);
}

static void trace(const struct trace_options *options, const uint8_t *bytes, size_t size)
{
    AUTO(trace_channel_deinit) struct trace_channel channel = {PRELOAD_NONE};
    REQUIRE(!trace_channel_init(&channel, options->mode, trace_collector_node_capacity(options)));
    struct profile_writer *writer = open_writer("trace", true);
    profile_write_tracing(writer, &(struct profile_tracing){.hooks = ""});
    struct namer_listener listener = {refuse_download, ignore_note};
    struct tracing tracing = {.paths = {&tracing.collector.objects}};
    struct trace_collector *collector = &tracing.collector;
    trace_collector_init(collector, options, channel.shared, writer, listener);
    play(bytes, size, serve, &tracing);
    trace_collector_settle(collector, channel.shared->threads[1].pid, clock_now_ns());
    trace_collector_finish(collector);
    trace_caveats_write(collector, "agent.a", trace_channel_close(&channel));
    log_finish(&collector->pipeline.log);
    read_back(writer);
    trace_paths_deinit(&tracing.paths);
    trace_collector_deinit(collector);
}

static void trace_with(enum channel_mode mode, uint8_t with, const uint8_t *bytes, size_t size)
{
    struct trace_options options = {command, .mode = mode, .most_contexts = MOST_CONTEXTS,
                                    .observer.warning = ignore_warning};
    AUTO(patcher_deinit)
    struct patcher patcher = {&options.filter, with & WITH_PATCHES, .times_calls = true};
    options.planner = (struct trace_planner){patcher_plan, patcher_review, &patcher};
    options.filter.depth = with & WITH_DEPTH ? 2 : 0;
    options.slower_than_ns = with & WITH_SLOW_CALLS && mode == CHANNEL_TIMES ? 1000 : 0;
    if (with & WITH_FILTER)
        vector_push(&options.filter.functions.skipped, "[a-j]*");
    trace(&options, bytes, size);
    trace_filter_deinit(&options.filter);
}

static void catch_up(void *recorder)
{
    struct recorder_progress progress;
    recorder_catch_up(recorder);
    REQUIRE(!recorder_tick(recorder, &progress));
}

static void record(const struct watch_plan *plan, const uint8_t *bytes, size_t size)
{
    AUTO(source_close) struct source source = {0};
    REQUIRE(!signal_sampler_open(command, PERIOD_NS, plan, ignore_warning, &source));
    struct profile_writer *writer = open_writer(source.name, false);
    struct watch_metrics watched = watch_plan_metrics(plan);
    for (size_t i = 0; i < watched.count; i++)
        profile_write_metric(writer, &watched.all[i]->metric);
    profile_write_metric(writer, &metric_samples);
    struct recorder_options options = {
        PERIOD_NS, .listener = {refuse_download},
        .watching = {plan, plan->count ? &source : NULL, plan->count}};
    struct recorder *recorder = recorder_create(&source, writer, &options);
    play(bytes, size, catch_up, recorder);
    struct recorder_progress progress;
    recorder_stop(recorder, clock_now_ns(), &progress);
    profile_write_totals(writer, &progress.totals);
    recorder_name_frames(recorder);
    recorder_destroy(recorder);
    read_back(writer);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct watch_plan nothing,
        everything = {{LEDGER_HEAP, LEDGER_LOCKS, LEDGER_IO}, 3, 1};
    static const enum channel_mode modes[] = {CHANNEL_COUNTS, CHANNEL_TIMES, CHANNEL_TIMELINE};
    if (size < 2)
        return 0;
    setenv("PATH", ".", true);
    enum scene scene = bytes[0] % SCENES;
    if (scene < COUNT_OF(modes))
        trace_with(modes[scene], bytes[1], bytes + 2, size - 2);
    else
        record(scene == SCENE_WATCH ? &everything : &nothing, bytes + 2, size - 2);
    return 0;
}
