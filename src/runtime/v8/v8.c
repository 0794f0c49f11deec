/* JavaScript in V8, as Node.js has it. frames.h says how its frames are named. */
#include "runtime/reader/compiler.h"
#include "runtime/v8/frames.h"
#include "runtime/v8/rows.h"

enum { MOST_BYTECODE_SIZES = 3 * 256 };

struct v8_process {
    struct v8_rows rows;
    struct v8_namer namer;
};

static void *open_process(const struct runtime_build *build, const struct runtime_file *file,
                          uint64_t load_bias)
{
    (void)load_bias;
    const struct v8_layout *layout = (const struct v8_layout *)build->layout;
    struct v8_process *process = xmalloc(sizeof *process);
    *process = (struct v8_process){.namer = {file->arch, {layout}}};
    v8_rows_init(&process->rows, file->arch, layout);
    struct buffer *sizes = &process->namer.bytecode_sizes;
    size_t size = layout->bytecode_sizes.size;
    if (size && size <= MOST_BYTECODE_SIZES &&
        file->read(file, layout->bytecode_sizes.link_address, buffer_extend(sizes, size), size) !=
            size)
        sizes->size = 0;
    return process;
}

static void close_process(void *state)
{
    struct v8_process *process = state;
    v8_rows_deinit(&process->rows);
    v8_namer_deinit(&process->namer);
    free(process);
}

static bool find_row(void *state, struct peek *peek, struct code_address address,
                     struct row_answer *answer)
{
    struct v8_process *process = state;
    struct v8_heap *heap = &process->namer.heap;
    struct v8_code code;
    heap->peek = peek;
    return v8_code_find(&process->namer.finder, heap, code_address_inside(address), false, &code) &&
           v8_rows_find(&process->rows, heap, &code, address, answer);
}

static void add_calls(const struct v8_namer *namer, struct v8_site site, size_t native_frame,
                      const struct frame_sink *sink)
{
    for (uint32_t i = 0; i < site.count; i++) {
        const struct v8_named_call *call = &namer->calls.items[site.first + i];
        struct runtime_frame frame;
        memcpy(frame.function, call->function, strlen(call->function) + 1);
        memcpy(frame.file, call->file, strlen(call->file) + 1);
        frame.line = call->line;
        sink->add(sink->context, native_frame, &frame);
    }
}

static bool name_frames(void *state, struct peek *peek, const struct native_stack *stack,
                        const struct frame_sink *sink, size_t *sound_count)
{
    struct v8_namer *namer = &((struct v8_process *)state)->namer;
    namer->heap.peek = peek;
    for (*sound_count = 0; *sound_count < stack->count; ++*sound_count) {
        struct v8_site site;
        if (!v8_name_frame(namer, stack, *sound_count, &site))
            return false;
        add_calls(namer, site, *sound_count, sink);
    }
    return true;
}

static const struct compiler compiler = {open_process, close_process, find_row, name_frames};

/* To leave optimized code, V8 builds an interpreter's frame for each function that was inlined. */
const struct runtime runtime_v8 = {LANGUAGE_JAVASCRIPT,    "v8dbg_SmiTag",
                                   .plants_returns = true, .recognize = v8_recognize,
                                   .compiler = &compiler,  .binary_name = "node"};
