#include <inttypes.h>

#include "base/text.h"
#include "linux/system_call.h"
#include "snapshot/mutex.h"
#include "snapshot/print.h"
#include "snapshot/print_frames.h"

enum { LONGEST_CYCLE = 16, LEAST_FOLDED = 8 }; /* in frames of a recursion */

/* Threads that do the same in the same place. */
struct group {
    const char *activity;
    VECTOR(const struct snapshot_thread *) threads;
};

PRINTF_LIKE(2) static void print(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *printable = text_printable(text);
    fputs(printable, stream);
}

/* The caller frees these three. */
static char *describe_mutex(const struct mutex_wait *wait)
{
    if (!wait->address)
        return xstrdup("");
    if (!wait->holder)
        return xformat(", for mutex 0x%" PRIx64, wait->address);
    return xformat(", for mutex 0x%" PRIx64 " held by thread %d%s", wait->address, wait->holder,
                   wait->holding_thread ? "" : ", which is none of these");
}

static char *describe_state(const struct snapshot_thread *thread)
{
    if (!thread->signal)
        return xstrdup(thread->state);
    const char *name = sigabbrev_np(thread->signal);
    return name ? xformat("got SIG%s", name) : xformat("got signal %d", thread->signal);
}

static char *describe_activity(const struct snapshot *snapshot,
                               const struct snapshot_thread *thread)
{
    AUTO_FREE char *state = describe_state(thread);
    if (thread->call.number == NO_SYSTEM_CALL)
        return xstrdup(state);
    AUTO_FREE char *call = system_call_name(snapshot->arch, thread->call.number);
    AUTO_FREE char *mutex = describe_mutex(&thread->mutex);
    return xformat("%s in %s%s", state, call, mutex);
}

/* Such as "3 threads, 7-8 (worker), 12 (io)". */
static void print_threads(FILE *stream, const struct group *group)
{
    const struct snapshot_thread *const *threads = group->threads.items;
    size_t count = group->threads.count;
    fprintf(stream, count == 1 ? "Thread " : "%zu threads, ", count);
    for (size_t first = 0, next = 1; first < count; next++) {
        bool has_same_name = next < count && strcmp(threads[next]->name, threads[first]->name) == 0;
        if (has_same_name && threads[next]->tid - 1 == threads[next - 1]->tid)
            continue;
        fprintf(stream, "%s%d", first ? ", " : "", threads[first]->tid);
        if (next - first > 1)
            fprintf(stream, "-%d", threads[next - 1]->tid);
        if (!has_same_name && *threads[first]->name)
            print(stream, " (%s)", threads[first]->name);
        first = next;
    }
}

static void print_frame(FILE *stream, size_t number, const struct snapshot_frame *frame)
{
    fprintf(stream, "  #%-3zu ", number);
    enum language language = binary_source_language(frame->binary);
    if (language)
        fprintf(stream, "%-14s", language_names[language].name);
    else if (frame->is_inlined)
        fprintf(stream, "%-14s", "inlined");
    else
        fprintf(stream, "0x%012" PRIx64, frame->address);
    print(stream, "  %s", frame->function);
    const char *binary = text_base_name(frame->binary->path);
    if (*frame->file && frame->line)
        print(stream, " at %s:%" PRIu32, frame->file, frame->line);
    else if (language && *frame->file)
        print(stream, " in %s", frame->file);
    else if (frame->binary->kind == PROFILE_BINARY_ELF &&
             strncmp(frame->function, binary, strlen(binary)) != 0)
        print(stream, " in %s", binary);
    fputc('\n', stream);
}

/* How many frames from this one on are whole repetitions of the `cycle` before it. */
static size_t count_repeated(const snapshot_frames *frames, size_t at, size_t cycle)
{
    const struct snapshot_frame *frame = &frames->items[at], *earlier = frame - cycle;
    size_t count = 0;
    for (; at + count < frames->count; count++, frame++, earlier++)
        if (frame->address != earlier->address || frame->function != earlier->function ||
            frame->file != earlier->file || frame->line != earlier->line)
            break;
    return count - count % cycle;
}

/* Returns how many frames it stands for, if any. */
static size_t print_recursion(FILE *stream, const snapshot_frames *frames, size_t at)
{
    for (size_t cycle = 1; cycle <= MIN(at, LONGEST_CYCLE); cycle++) {
        size_t count = count_repeated(frames, at, cycle);
        if (count < MAX(LEAST_FOLDED, 2 * cycle))
            continue;
        if (cycle == 1)
            fprintf(stream, "       the last frame %zu more times\n", count);
        else
            fprintf(stream, "       the last %zu frames %zu more times\n", cycle, count / cycle);
        return count;
    }
    return 0;
}

/* Returns whether any frame is folded away. */
static bool print_group(FILE *stream, const struct snapshot *snapshot,
                        const struct folding *folding, const struct group *group)
{
    const struct snapshot_thread *thread = group->threads.items[0];
    fputc('\n', stream);
    print_threads(stream, group);
    fprintf(stream, ": %s\n", group->activity);
    AUTO_FREE snapshot_frames frames = {0};
    bool has_folded = snapshot_list_shown(snapshot, folding, thread, &frames);
    for (size_t at = 0; at < frames.count;) {
        size_t folded = print_recursion(stream, &frames, at);
        if (!folded)
            print_frame(stream, at, &frames.items[at]);
        at += folded ?: 1;
    }
    if (thread->stack.ending != PROFILE_WHOLE)
        fprintf(stream, "  [broken: %s]\n",
                snapshot->profile.endings.items[thread->stack.ending].reason);
    return has_folded;
}

static void print_deadlocks(FILE *stream, const struct snapshot *snapshot)
{
    AUTO_FREE deadlocks found = {0};
    mutex_find_deadlocks(snapshot, &found);
    VECTOR_EACH(first, &found) {
        const struct snapshot_thread *thread = (*first)->mutex.holding_thread;
        fprintf(stream, "Deadlock: thread %d waits for ", (*first)->tid);
        if (thread == *first) {
            fputs("a mutex that it holds itself.\n", stream);
            continue;
        }
        for (; thread != *first; thread = thread->mutex.holding_thread)
            fprintf(stream, "thread %d, which waits for ", thread->tid);
        fprintf(stream, "thread %d.\n", thread->tid);
    }
}

void snapshot_print_text(FILE *stream, const struct snapshot *snapshot, enum frames_shown shown)
{
    size_t count = snapshot->threads.count;
    print(stream, "Process %d (%s), %zu thread%s", snapshot->pid, snapshot->name, count,
          count == 1 ? "" : "s");
    fputc('\n', stream);
    print_deadlocks(stream, snapshot);
    AUTO(string_pool_deinit) struct string_pool activities = {0};
    ID_MAP(struct group) groups = {0};
    VECTOR_EACH(thread, &snapshot->threads) {
        AUTO_FREE char *activity = describe_activity(snapshot, thread);
        uint32_t number = string_pool_number(&activities, activity);
        uint64_t key = map_pair(thread->stack.node, number * ENDING_KINDS + thread->stack.ending);
        struct group *group =
            id_map_intern(&groups, key, (struct group){activities.strings.items[number]});
        vector_push(&group->threads, thread);
    }
    AUTO(folding_deinit) struct folding folding;
    folding_init(&folding, &snapshot->profile, shown);
    bool has_folded = false;
    VECTOR_EACH(group, &groups) {
        has_folded |= print_group(stream, snapshot, &folding, group);
        vector_deinit(&group->threads);
    }
    id_map_deinit(&groups);
    if (has_folded)
        fprintf(stream, "\n%s\n", frames_shown_note(shown));
}
