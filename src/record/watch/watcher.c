#include "record/watch/watcher.h"

#include "base/clock.h"
#include "base/hash.h"
#include "channel/damage.h"
#include "sample/signal/sampler.h"

enum { MOST_FRAMES_OF_NEW = 20 };

/* An entry that lacks only its stack. */
struct opening {
    pid_t pid;
    struct ledger_notice heading;
    uint32_t call_frame, file_frame; /* or PROFILE_NO_FRAME */
};

void watcher_init(struct watcher *watcher, const struct watcher_options *options,
                  struct sample_log *log, struct unwinder *unwinder)
{
    if (!options->ledger)
        return;
    *watcher = (struct watcher){
        .plan = options->plan,
        .agent = options->agent,
        .books = {options->ledger, log, watch_plan_metrics(options->plan)},
        .tasks = {.images = log->images},
        .unwinder = unwinder,
    };
    log->first_metric = watcher->books.metrics.count;
}

/* A frame that is no place in any code. */
static uint32_t label_frame(struct watcher *watcher, const char *label)
{
    struct profile_writer *writer = watcher->tasks.images->writer;
    uint32_t number = string_pool_number(&watcher->labels, label);
    if (number < watcher->label_frames.count)
        return watcher->label_frames.items[number];
    if (number == 0)
        watcher->label_binary = profile_write_binary(
            writer, &(struct profile_binary){PROFILE_BINARY_UNKNOWN, "[watched]", ""});
    uint32_t frame = profile_write_frame(
        writer, &(struct profile_frame){hash_text(label) >> 16, watcher->label_binary});
    profile_write_lines(writer, frame, &(struct profile_line_text){label, ""}, 1, 0);
    vector_push(&watcher->label_frames, frame);
    return frame;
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

static void open_account(struct watcher *watcher, struct thread *thread,
                         const struct opening *opening, struct sampled_stack stack)
{
    struct sample_log *log = watcher->books.log;
    struct profile_writer *writer = log->images->writer;
    stack = trim(watcher, thread->process, stack, opening->heading.caller);
    struct profile_sample place = sample_log_place(log, &stack);
    struct account account = {
        .entry = opening->heading.entry,
        .node = place.node,
        .thread = sample_log_thread(log, thread),
        .ending = place.ending,
        .topic = opening->heading.topic,
    };
    if (opening->call_frame != PROFILE_NO_FRAME)
        account.node = profile_write_node(writer, account.node, opening->call_frame);
    if (opening->file_frame != PROFILE_NO_FRAME)
        account.node = profile_write_node(writer, account.node, opening->file_frame);
    books_add(&watcher->books, opening->pid, opening->heading.peak_entry, &account);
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
static bool read_heading(const struct event *event, struct ledger_notice *heading)
{
    if (event->entry.size < sizeof *heading)
        return false;
    memcpy(heading, event->entry.bytes, sizeof *heading);
    heading->call[sizeof heading->call - 1] = '\0';
    return heading->entry < LEDGER_ENTRIES && heading->peak_entry < LEDGER_ENTRIES &&
           heading->depth <= LEDGER_MAX_DEPTH && heading->topic < LEDGER_TOPICS &&
           heading->file_size <= LEDGER_FILE_SIZE &&
           event->entry.size ==
               sizeof *heading + heading->depth * sizeof(uint64_t) + heading->file_size;
}

static void take_entry(struct watcher *watcher, const struct event *event)
{
    struct opening opening = {event->pid, {0}, PROFILE_NO_FRAME, PROFILE_NO_FRAME};
    const struct ledger_notice *heading = &opening.heading;
    if (!read_heading(event, &opening.heading)) {
        watcher->books.ledger->mailbox.lost_notices++;
        watcher->is_damaged = true;
        return;
    }
    const uint64_t *addresses = (const uint64_t *)(event->entry.bytes + sizeof *heading);
    if (*heading->call)
        opening.call_frame = label_frame(watcher, heading->call);
    if (heading->file_size) {
        AUTO_FREE char *label = xformat("[%s]", (const char *)(addresses + heading->depth));
        opening.file_frame = label_frame(watcher, label);
    }
    struct thread *thread = tasks_thread_of(&watcher->tasks, event);
    if (heading->depth || heading->is_overflow)
        open_account(watcher, thread, &opening,
                     place_addresses(watcher, thread, addresses, heading->depth));
    else
        vector_push(&watcher->openings, opening);
}

static void take_capture(struct watcher *watcher, struct event *event)
{
    for (size_t i = watcher->openings.count; i--;) {
        struct opening opening = watcher->openings.items[i];
        if (opening.heading.entry != event->capture.weight || opening.pid != event->pid)
            continue;
        watcher->openings.items[i] = watcher->openings.items[--watcher->openings.count];
        struct thread *thread = tasks_thread_of(&watcher->tasks, event);
        struct sampled_stack stack = unwinder_run(watcher->unwinder, thread, &event->capture);
        if (stack.is_cut && event->capture.is_limited)
            stack.ending = ENDING_PAST_THE_COPY;
        open_account(watcher, thread, &opening, stack);
        return;
    }
}

/* The recorder itself writes the notes of its sampler. */
static void take_note(struct watcher *watcher, const char *text)
{
    watcher->has_heard_of_damage |= strstr(text, DAMAGE_TEXT) != NULL;
    if (watcher->agent)
        profile_write_note(watcher->tasks.images->writer, text);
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
        books_close(&watcher->books, event->pid, event->time_ns);
    if (event->kind == EVENT_ENTRY)
        take_entry(watcher, event);
    else if (event->kind == EVENT_ENTRY_CAPTURE)
        take_capture(watcher, event);
    else if (event->kind == EVENT_NOTE)
        take_note(watcher, event->name);
    else if (event->kind != EVENT_CAPTURE && !is_old_name(watcher, event))
        tasks_take_notice(&watcher->tasks, event);
}

void watcher_overhear(struct watcher *watcher, struct event *event)
{
    if (watcher->books.ledger && !watcher->agent)
        take_event(watcher, event);
}

uint64_t watcher_catch_up(struct watcher *watcher)
{
    const struct source *agent = watcher->agent;
    if (agent)
        agent->deliver(agent->context, &(struct event_handler){take_event, watcher});
    if (watcher->books.ledger)
        books_copy(&watcher->books);
    return agent ? clock_now_ns() + SIGNAL_SAMPLER_COLLECTION_NS : UINT64_MAX;
}

void watcher_set_paused(struct watcher *watcher, bool is_paused)
{
    if (watcher->books.ledger)
        watcher->books.ledger->is_paused = is_paused;
}

static bool is_ledger_sound(const struct watcher *watcher)
{
    const struct ledger *ledger = watcher->books.ledger;
    return !watcher->books.has_absurd_figure && ledger->uncounted < BOOKS_ABSURD &&
           ledger->topics == watch_plan_topics(watcher->plan) &&
           ledger->heap_interval == watcher->plan->heap_interval && ledger->is_paused <= 1 &&
           ledger->taken[0] & 1;
}

static void tell_of_damage(struct watcher *watcher)
{
    if (watcher->has_heard_of_damage || (!watcher->is_damaged && is_ledger_sound(watcher)))
        return;
    watcher->books.totals.warning = DAMAGE_TEXT;
    profile_write_note(watcher->tasks.images->writer, DAMAGE_TEXT);
}

void watcher_finish(struct watcher *watcher)
{
    if (watcher->agent)
        watcher->agent->stop(watcher->agent->context);
    watcher_catch_up(watcher);
    books_close_all(&watcher->books);
    if (watcher->books.ledger)
        tell_of_damage(watcher);
    tasks_deinit(&watcher->tasks);
    vector_deinit(&watcher->frames);
    vector_deinit(&watcher->openings);
    string_pool_deinit(&watcher->labels);
    vector_deinit(&watcher->label_frames);
}
