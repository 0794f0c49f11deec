/* CPython 3.10 to 3.14.
 *
 * _PyRuntime leads to the thread's states (threads.h), and each of those to groups of frames
 * (chain.h). A group belongs to the native frame that holds its anchor. That needs no symbol, so it
 * holds for stripped builds and for the cold parts of the loop. A frame's code object gives its
 * name, file and line (code.h). Nothing else of a frame is read. */
#include "runtime/python/code.h"
#include "runtime/python/placing.h"
#include "runtime/python/threads.h"

/* Each call gets the anchor, so that those of a group that is too long can still be placed. A group
 * without frames leaves a hidden call, to account for its loop. */
static bool add_group(struct glimpse *glimpse, struct python_codes *codes,
                      const struct python_chain *chain, uint64_t near)
{
    struct interpreted_call call = {.anchor = chain->anchor, .mark = chain->is_guessed};
    if (!chain->frame_count)
        return glimpse_add(glimpse, &call);
    uint64_t frame = chain->frame;
    for (size_t i = 0; i < chain->frame_count; i++) {
        if (!python_identify(glimpse, codes, frame, near, &call) || !glimpse_add(glimpse, &call))
            return false;
        frame = peek_u64(glimpse->peek, frame + python_offsets(glimpse)->frame.previous);
    }
    return true;
}

/* The one whose group is innermost, or that is unsound. NULL if all have ended. */
static struct python_chain *next_chain(struct python_chains *chains)
{
    struct python_chain *next = NULL;
    for (struct python_chain *chain = chains->items; chain < chains->items + chains->count;
         chain++) {
        if (chain->step == PYTHON_UNSOUND)
            return chain;
        if (chain->step == PYTHON_GROUP && (!next || chain->anchor < next->anchor))
            next = chain;
    }
    return next;
}

static bool list_calls(struct glimpse *glimpse)
{
    struct python_chains chains;
    struct python_codes codes = {0};
    if (!python_find_chains(glimpse, &chains))
        return false;
    uint64_t near = glimpse->sp;
    for (struct python_chain *chain; (chain = next_chain(&chains));) {
        near = MAX(near, chain->anchor);
        if (chain->step == PYTHON_UNSOUND || !add_group(glimpse, &codes, chain, near))
            return false;
        python_chain_advance(glimpse, chain);
    }
    return true;
}

static const struct interpreter interpreter = {list_calls, python_describe, python_place_calls};

const struct runtime runtime_python = {LANGUAGE_PYTHON,  "Py_GetVersion", ".PyRuntime",
                                       python_recognize, &interpreter,    .binary_name = "python"};
