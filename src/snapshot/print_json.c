#include <inttypes.h>

#include "export/json.h"
#include "linux/system_call.h"
#include "snapshot/mutex.h"
#include "snapshot/print.h"
#include "snapshot/print_frames.h"

static json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

static void push_frame(json_t *frames, const struct snapshot_frame *frame)
{
    json_t *item = json_push_object(frames);
    json_put(item, "function", json_text(frame->function));
    json_put(item, "file", *frame->file ? json_text(frame->file) : json_null());
    json_put(item, "line", frame->line ? json_integer(frame->line) : json_null());
    json_put(item, "binary", json_text(frame->binary->path));
    json_put(item, "address", json_address(frame->address));
    json_put(item, "inlined", json_boolean(frame->is_inlined));
    json_put_language(item, binary_source_language(frame->binary));
}

/* Each of these is there only if it applies. */
static void put_circumstances(json_t *item, const struct snapshot *snapshot,
                              const struct snapshot_thread *thread)
{
    if (thread->signal)
        json_put_count(item, "signal", thread->signal);
    if (thread->call.number != NO_SYSTEM_CALL) {
        AUTO_FREE char *name = system_call_name(snapshot->arch, thread->call.number);
        json_put(item, "system_call", json_text(name));
    }
    if (thread->mutex.address) {
        json_t *mutex = json_put_object(item, "mutex");
        json_put(mutex, "address", json_address(thread->mutex.address));
        json_put(mutex, "holder",
                 thread->mutex.holder ? json_integer(thread->mutex.holder) : json_null());
    }
    if (thread->stack.ending != PROFILE_WHOLE) {
        const struct profile_ending *ending =
            &snapshot->profile.endings.items[thread->stack.ending];
        json_t *broken = json_put_object(item, "broken");
        json_put(broken, "code", json_text(ending_code(ending->kind)));
        json_put(broken, "reason", json_text(ending->reason));
    }
}

static void write_thread(struct json_writer *writer, const struct snapshot *snapshot,
                         const struct folding *folding, const struct snapshot_thread *thread)
{
    json_auto_t *item = json_object();
    json_put(item, "tid", json_integer(thread->tid));
    json_put(item, "name", json_text(thread->name));
    json_put(item, "state", json_text(thread->state));
    json_put(item, "whole", json_boolean(thread->stack.ending == PROFILE_WHOLE));
    put_circumstances(item, snapshot, thread);
    AUTO_FREE snapshot_frames frames = {0};
    snapshot_list_shown(snapshot, folding, thread, &frames);
    json_t *list = json_put_array(item, "frames");
    VECTOR_EACH(frame, &frames)
        push_frame(list, frame);
    json_write_item(writer, item);
}

static void put_deadlocks(json_t *list, const struct snapshot *snapshot)
{
    AUTO_FREE deadlocks found = {0};
    mutex_find_deadlocks(snapshot, &found);
    VECTOR_EACH(first, &found) {
        json_t *circle = json_array();
        const struct snapshot_thread *thread = *first;
        do
            json_push(circle, json_integer(thread->tid));
        while ((thread = thread->mutex.holding_thread) != *first);
        json_push(list, circle);
    }
}

void snapshot_print_json(FILE *stream, const struct snapshot *snapshot, enum frames_shown shown)
{
    AUTO(folding_deinit) struct folding folding;
    folding_init(&folding, &snapshot->profile, shown);
    json_auto_t *head = json_object();
    json_put(head, "pid", json_integer(snapshot->pid));
    json_put(head, "name", json_text(snapshot->name));
    json_put(head, "machine", json_text(snapshot->arch->name));
    json_t *notes = json_put_array(head, "notes");
    VECTOR_EACH(note, &snapshot->profile.notes)
        json_push(notes, json_text(*note));
    put_deadlocks(json_put_array(head, "deadlocks"), snapshot);
    struct json_writer writer = json_write_head(stream, head);
    json_write_list(&writer, "threads");
    VECTOR_EACH(thread, &snapshot->threads)
        write_thread(&writer, snapshot, &folding, thread);
    json_write_end(&writer);
}
