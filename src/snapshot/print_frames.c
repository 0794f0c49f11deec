#include "snapshot/print_frames.h"

/* For the reason that analysis/select/loop_inlines.h gives. */
static void move_loop_inlines(snapshot_frames *frames)
{
    struct snapshot_frame *calls = frames->items; /* the innermost of a language's in a row */
    VECTOR_EACH(frame, frames) {
        if (binary_source_language(frame->binary))
            continue;
        struct snapshot_frame native = *frame;
        if (native.is_inlined) {
            memmove(calls + 1, calls, (frame - calls) * sizeof *calls);
            *calls++ = native;
        } else {
            calls = frame + 1;
        }
    }
}

bool snapshot_list_shown(const struct snapshot *snapshot, const struct folding *folding,
                         const struct snapshot_thread *thread, snapshot_frames *frames)
{
    const struct profile *profile = &snapshot->profile;
    snapshot_list_frames(snapshot, thread, frames);
    size_t count = frames->count;
    uint32_t node = thread->stack.node, shown = folding->leaves[node];
    frames->count = 0;
    for (size_t at = 0; at < count && shown != PROFILE_NO_NODE;) {
        size_t line_count = profile_node_frame(profile, node)->line_count;
        if (folding->origins.items[shown] == node) {
            memmove(&frames->items[frames->count], &frames->items[at],
                    line_count * sizeof *frames->items);
            frames->count += line_count;
            shown = folding->nodes.items[shown].parent;
        }
        at += line_count;
        node = profile->nodes.items[node].parent;
    }
    move_loop_inlines(frames);
    return frames->count < count;
}
