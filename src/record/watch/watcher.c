#include "record/watch/watcher.h"

#include "base/clock.h"
#include "channel/damage.h"
#include "sample/signal/sampler.h"
#include "target/goroutines.h"

enum { MOST_FRAMES_OF_NEW = 20, MOST_FRAMES_OF_RELEASE = 3 };

/* An entry that lacks only its stack. */
struct new_entry {
    pid_t pid;
    struct ledger_notice notice;
    /* What goes under that, each PROFILE_NO_FRAME if it has none: */
    uint32_t call_frame, object_frame; /* the second is the file or the lock */
};

void watcher_init(struct watcher *watcher, const struct watcher_options *options, struct log *log)
{
    if (!options->agent)
        return;
    *watcher = (struct watcher){
        .options = *options,
        .ledger = {signal_sampler_ledger(options->agent), log, watch_plan_metrics(options->plan)},
        .tasks = {&log->target->images},
        .tail_calls = {&log->target->images},
    };
    log->first_metric = watcher->ledger.metrics.count;
}

/* Leaves out the agent's frames, and those of the operators that the program called. The agent's
 * own is the first. */
static struct sampled_stack trim(struct watcher *watcher, const struct process *process,
                                 struct sampled_stack stack, uint64_t caller)
{
    const struct code_region *region = address_space_find(&process->space, caller - 1);
    size_t first = 0, kept = 0;
    for (size_t i = 0; region && !first && i < MIN(stack.count, MOST_FRAMES_OF_NEW); i++)
        if (stack.frames[i].image == region->image &&
            stack.frames[i].link_address == caller - 1 - region->load_bias)
            first = i;
    uint32_t agent = stack.frames[0].image;
    vector_reserve(&watcher->frames, stack.frames == watcher->frames.items ? 0 : stack.count);
    for (size_t i = first; i < stack.count; i++)
        if (stack.frames[i].image != agent)
            watcher->frames.items[kept++] = stack.frames[i];
    if (!kept)
        watcher->frames.items[kept++] = (struct walk_frame){0, IMAGE_UNKNOWN};
    return (struct sampled_stack){watcher->frames.items, kept, stack.ending};
}

/* Puts back the functions that have jumped on toward a release. The stack is in the watcher's own
 * frames. */
static struct sampled_stack restore_releasers(struct watcher *watcher, struct sampled_stack stack)
{
    vector_reserve(&watcher->frames, stack.count + MOST_FRAMES_OF_RELEASE);
    struct walk_frame *frames = watcher->frames.items, left;
    for (size_t i = MIN(stack.count, MOST_FRAMES_OF_RELEASE); i--;) {
        if (!tail_calls_find(&watcher->tail_calls, &frames[i], i ? &frames[i - 1] : NULL, &left))
            continue;
        memmove(&frames[i + 1], &frames[i], (stack.count++ - i) * sizeof *frames);
        frames[i] = left;
    }
    return (struct sampled_stack){frames, stack.count, stack.ending};
}

static uint32_t add_frame(struct log *log, uint32_t node, uint32_t frame)
{
    return frame == PROFILE_NO_FRAME ? node : profile_write_node(log->writer, node, frame);
}

/* A label sets it apart from the frames above, which need not be its callers. */
static uint32_t add_taker(struct log *log, const struct process *process, uint32_t node,
                          uint64_t taker)
{
    const struct code_region *region = address_space_find(&process->space, taker - 1);
    if (!taker || !region)
        return node;
    node = add_frame(log, node, log_label(log, LABEL_WATCHED, "[taken in]"));
    return add_frame(
        log, node,
        log_frame(log, &(struct walk_frame){taker - 1 - region->load_bias, region->image}));
}

static void place_entry(struct watcher *watcher, struct thread *thread,
                        const struct new_entry *entry, struct sampled_stack stack)
{
    struct log *log = watcher->ledger.log;
    bool has_no_stack = entry->notice.kind == LEDGER_UNSEEN_BLAME;
    stack = has_no_stack ? (struct sampled_stack){.ending = ENDING_WHOLE}
                         : trim(watcher, thread->process, stack, entry->notice.caller);
    bool is_release = entry->notice.kind == LEDGER_BLAME && !entry->notice.taker;
    bool may_hide_holder = is_release && tail_calls_is_indirect(&watcher->tail_calls, stack.frames);
    if (is_release)
        stack = restore_releasers(watcher, stack);
    struct profile_sample place = log_place(log, &stack);
    if (may_hide_holder)
        place.node = add_frame(log, place.node, log_label(log, LABEL_WATCHED, "[indirect call]"));
    struct entry_context context = {
        .entry = entry->notice.entry,
        .node = place.node,
        .thread = log_thread(log, thread),
        .ending = place.ending,
        .kind = has_no_stack ? LEDGER_BLAME : entry->notice.kind,
    };
    context.node = add_taker(log, thread->process, context.node, entry->notice.taker);
    context.node =
        add_frame(log, add_frame(log, context.node, entry->call_frame), entry->object_frame);
    ledger_reader_add(&watcher->ledger, entry->pid, entry->notice.peak_entry, &context);
}

/* The agent has walked it, so only a missing notice can break it. */
static struct sampled_stack place_addresses(struct watcher *watcher, const struct thread *thread,
                                            const uint64_t *addresses, size_t depth)
{
    const struct address_space *space = &thread->process->space;
    vector_reserve(&watcher->frames, depth + 1);
    struct walk_frame *frames = watcher->frames.items;
    frames[0] = (struct walk_frame){0, IMAGE_UNKNOWN};
    const struct code_region *region = NULL;
    for (size_t i = 0; i < depth; i++) {
        if (!region || addresses[i] < region->start || addresses[i] >= region->end)
            region = address_space_find(space, addresses[i]);
        if (!region && tasks_survey(&watcher->tasks, thread))
            region = address_space_find(space, addresses[i]);
        if (!region)
            return (struct sampled_stack){frames, MAX(i, 1), ENDING_NO_CODE};
        frames[i] = (struct walk_frame){addresses[i] - region->load_bias, region->image};
    }
    return (struct sampled_stack){frames, MAX(depth, 1),
                                  depth ? ENDING_WHOLE : ENDING_TOO_MANY_STACKS};
}

/* The body is aligned, and a zero follows it. */
static bool read_notice(const struct event *event, struct ledger_notice *notice)
{
    if (event->entry.size < sizeof *notice)
        return false;
    memcpy(notice, event->entry.bytes, sizeof *notice);
    notice->call[sizeof notice->call - 1] = '\0';
    return notice->entry < LEDGER_ENTRIES && notice->peak_entry < LEDGER_ENTRIES &&
           notice->depth <= LEDGER_MAX_DEPTH && notice->kind < LEDGER_KINDS &&
           notice->lock.place < LEDGER_LOCK_PLACES && notice->file_size <= LEDGER_FILE_SIZE &&
           event->entry.size ==
               sizeof *notice + notice->depth * sizeof(uint64_t) + notice->file_size;
}

/* NULL if the entry has neither a file nor a lock. The caller frees it. */
static char *name_object(struct watcher *watcher, const struct process *process,
                         const struct ledger_notice *notice, const char *file)
{
    if (notice->lock.place)
        return lock_names_label(&watcher->lock_names, &process->space,
                                notice->kind == LEDGER_CONDITION ? "condition" : "lock",
                                notice->lock);
    return notice->file_size ? xformat("[%s]", file) : NULL;
}

/* The agent is about to copy a stack that it could not walk. */
static void await_capture(struct watcher *watcher, const struct process *process,
                          const struct new_entry *entry)
{
    const struct source *agent = watcher->options.agent;
    struct hold_plan plan = {.go = go_find_runtime(&process->space)};
    if (plan.go.layout.is_known)
        agent->set_plan(agent->context, entry->pid, &plan);
    watcher->ledger.shared->entries[entry->notice.entry].is_answered = true;
    vector_push(&watcher->awaiting, *entry);
}

static void take_entry(struct watcher *watcher, const struct event *event)
{
    struct new_entry entry = {event->pid, {0}, PROFILE_NO_FRAME, PROFILE_NO_FRAME};
    const struct ledger_notice *notice = &entry.notice;
    if (!read_notice(event, &entry.notice)) {
        watcher->ledger.shared->mailbox.lost_notices++;
        watcher->is_damaged = true;
        return;
    }
    const uint64_t *addresses = (const uint64_t *)(event->entry.bytes + sizeof *notice);
    const char *call = notice->kind == LEDGER_UNSEEN_BLAME ? "[holder not seen]" : notice->call;
    if (*call)
        entry.call_frame = log_label(watcher->ledger.log, LABEL_WATCHED, call);
    struct thread *thread = tasks_thread_of(&watcher->tasks, event);
    AUTO_FREE char *object =
        name_object(watcher, thread->process, notice, (const char *)(addresses + notice->depth));
    if (object)
        entry.object_frame = log_label(watcher->ledger.log, LABEL_WATCHED, object);
    if (notice->depth || notice->is_overflow)
        place_entry(watcher, thread, &entry,
                    place_addresses(watcher, thread, addresses, notice->depth));
    else
        await_capture(watcher, thread->process, &entry);
}

static void take_capture(struct watcher *watcher, struct event *event)
{
    for (size_t i = watcher->awaiting.count; i--;) {
        struct new_entry entry = watcher->awaiting.items[i];
        if (entry.notice.entry != event->capture.weight || entry.pid != event->pid)
            continue;
        watcher->awaiting.items[i] = watcher->awaiting.items[--watcher->awaiting.count];
        struct thread *thread = tasks_thread_of(&watcher->tasks, event);
        struct sampled_stack stack =
            target_unwind(watcher->ledger.log->target, thread, &event->capture);
        place_entry(watcher, thread, &entry, stack);
        return;
    }
}

static bool ends_program(const struct event *event)
{
    return event->kind == EVENT_EXEC || event->kind == EVENT_PROCESS_END ||
           (event->kind == EVENT_FORK && event->pid == event->tid);
}

/* Every entry comes with the name of its thread. */
static bool is_old_name(const struct watcher *watcher, const struct event *event)
{
    const struct thread *thread = tasks_find(&watcher->tasks, event->tid);
    return event->kind == EVENT_RENAME && thread && strcmp(thread->name, event->name) == 0;
}

static void take_event(void *context, struct event *event)
{
    struct watcher *watcher = context;
    if (ends_program(event))
        ledger_reader_close(&watcher->ledger, event->pid, event->time_ns);
    if (event->kind == EVENT_ENTRY)
        take_entry(watcher, event);
    else if (event->kind == EVENT_ENTRY_CAPTURE)
        take_capture(watcher, event);
    else if (event->kind == EVENT_NOTE)
        log_note(watcher->ledger.log, event->name);
    else if (event->kind != EVENT_CAPTURE && !is_old_name(watcher, event))
        tasks_take_notice(&watcher->tasks, event);
}

void watcher_observe(struct watcher *watcher, struct event *event)
{
    if (watcher->options.is_sampler)
        take_event(watcher, event);
}

uint64_t watcher_catch_up(struct watcher *watcher)
{
    const struct source *agent = watcher->options.is_sampler ? NULL : watcher->options.agent;
    if (agent)
        agent->deliver(agent->context, &(struct event_handler){take_event, watcher});
    if (watcher->ledger.shared)
        ledger_reader_copy(&watcher->ledger);
    return agent ? clock_now_ns() + SIGNAL_SAMPLER_COLLECTION_NS : UINT64_MAX;
}

void watcher_set_paused(struct watcher *watcher, bool is_paused)
{
    if (watcher->ledger.shared)
        watcher->ledger.shared->is_paused = is_paused;
}

static bool is_ledger_sound(const struct watcher *watcher)
{
    const struct ledger *ledger = watcher->ledger.shared;
    return !watcher->ledger.has_absurd_figure && ledger->uncounted < LEDGER_ABSURD &&
           ledger->topics == watch_plan_topics(watcher->options.plan) &&
           ledger->heap_interval == watcher->options.plan->heap_interval &&
           ledger->is_paused <= 1 && ledger->taken[0] & 1;
}

static void tell_of_damage(struct watcher *watcher)
{
    if (signal_sampler_has_told_of_damage(watcher->options.agent) ||
        (!watcher->is_damaged && is_ledger_sound(watcher)))
        return;
    watcher->ledger.totals.warning = DAMAGE_TEXT;
    log_note(watcher->ledger.log, DAMAGE_TEXT);
}

void watcher_finish(struct watcher *watcher)
{
    const struct source *agent = watcher->options.agent;
    if (!agent)
        return;
    if (!watcher->options.is_sampler)
        agent->stop(agent->context);
    watcher_catch_up(watcher);
    ledger_reader_close_all(&watcher->ledger);
    tell_of_damage(watcher);
    tasks_deinit(&watcher->tasks);
    vector_deinit(&watcher->frames);
    vector_deinit(&watcher->awaiting);
    lock_names_deinit(&watcher->lock_names);
    tail_calls_deinit(&watcher->tail_calls);
}
