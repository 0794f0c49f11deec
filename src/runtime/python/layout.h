/* Where a build of CPython keeps what the reader needs. The layouts are the same on every 64-bit
 * machine, and in debug builds. A field has CPython's own name for it, and is 0 in the versions
 * that lack it. */
#pragma once

#include "runtime/reader/interpreter.h"
#include "runtime/reader/variable.h"

/* How a thread's frames tell which call of the evaluation loop runs them. See chain.h. */
enum python_linking {
    PYTHON_CFRAME_PER_FRAME, /* 3.10 */
    PYTHON_CFRAME_PER_GROUP, /* 3.11 and 3.12 */
    PYTHON_ENTRY_FRAMES,     /* from 3.13 on */
};

struct python_offsets {
    struct {
        uint32_t interpreters_head;
    } runtime;
    struct {
        uint32_t next, threads_head;
    } interpreter;
    struct {
        uint32_t next, interp, native_thread_id, current_frame, cframe, datastack_top;
    } thread;
    struct {
        uint32_t previous, current_frame;
    } cframe;
    struct {
        uint32_t previous, code, instruction, owner, is_entry, tlbc_index;
        uint32_t stackdepth, gen, lineno, state;
    } frame;
    struct {
        uint32_t filename, name, qualname, linetable, firstlineno, flags, version, tlbc;
        uint32_t instructions; /* which is also the size without them */
    } code;
    struct {
        uint32_t code, qualname;
    } function, generator;
    struct {
        uint32_t type, size;
    } object;
    struct {
        uint32_t name, flags;
    } type;
    struct {
        uint32_t data;
    } bytes;
    struct {
        uint32_t length, state, ascii_data, compact_data;
        uint32_t kind_shift; /* within the state */
    } string;
};

enum python_type {
    PYTHON_CODE,
    PYTHON_FUNCTION,
    PYTHON_GENERATOR,
    PYTHON_COROUTINE,
    PYTHON_ASYNC_GENERATOR,
    PYTHON_TYPE_COUNT,
};

struct python_layout {
    enum python_linking linking;
    struct python_offsets at;
    struct runtime_variable runtime;
    uint64_t loop, types[PYTHON_TYPE_COUNT]; /* link-time addresses */
};

bool python_recognize(const struct runtime_file *file, struct runtime_build *build);

static inline const struct python_layout *python_layout(const struct glimpse *glimpse)
{
    return glimpse->layout;
}

static inline const struct python_offsets *python_offsets(const struct glimpse *glimpse)
{
    return &python_layout(glimpse)->at;
}
