/* Where Lua keeps what is read of it, by the names in its source. */
#pragma once

#include "runtime/reader/frame_text.h"
#include "runtime/reader/pairing.h"

/* What is the same in all versions. */
enum {
    LUA_OBJECT_NEXT = 0,
    LUA_OBJECT_TYPE = 8,
    LUA_VALUE_TAG = 8,
    LUA_VALUE_SIZE = 16,

    LUA_TYPE_THREAD = 8,
    LUA_TYPE_PROTO = 10,
    LUA_TYPE_SHORT_STRING = 4,
    LUA_TYPE_LONG_STRING = 20,
    LUA_TAG_LIGHT_FUNCTION = 0x16,
    LUA_TAG_SHORT_STRING = 0x44,
    LUA_TAG_TABLE = 0x45,
    LUA_TAG_CLOSURE = 0x46,
    LUA_TAG_C_CLOSURE = 0x66,

    LUA_STATE_GLOBAL = 24,
    LUA_STATE_CALL = 32,
    LUA_STATE_ERROR_JUMP = 88,
    LUA_STATE_BASE_CALL = 96,
    LUA_GLOBAL_REGISTRY = 64,

    LUA_CALL_FUNC = 0, /* CallInfo */
    LUA_CALL_PREVIOUS = 16,
    LUA_CALL_SAVED_PC = 32,
    LUA_CALL_STATUS = 60, /* in 5.4, in the upper half of this word */

    LUA_CLOSURE_PROTO = 24,
    LUA_STRING_SHORT_SIZE = 11,
    LUA_STRING_LONG_SIZE = 16,
    LUA_STRING_BYTES = 24,
    LUA_TABLE_NODE_BITS = 11,
    LUA_TABLE_NODES = 24,
};

/* A function's code and its debug information. */
struct lua_proto {
    uint64_t next;
    uint8_t type, marked, parameter_count, flags, stack_size;
    _Alignas(8) uint32_t upvalue_count;
    uint32_t constant_count, code_count, line_step_count, inner_count, local_count, line_count;
    uint32_t first_line, last_line;
    uint64_t constants, code, inner, upvalues, line_steps, lines, locals, source;
};

struct lua_version {
    int minor, least_release;
    uint8_t status;                   /* of a state */
    uint32_t is_c, is_fresh, is_tail; /* in a call's status */
    bool has_long_strings_apart;
};

/* The functions that enter Lua from C. The last does not catch errors. */
enum { LUA_RESUME, LUA_PCALL, LUA_CALL, LUA_ENTRIES };

struct lua_layout {
    const struct lua_version *version;
    struct runtime_symbol entries[LUA_ENTRIES];
    struct loop loop;
};

_Static_assert(sizeof(struct lua_layout) <= RUNTIME_LAYOUT_SIZE, "it is kept in a build");

/* Its `function` is a closure or a C function, and its `position` the index of an instruction. */
struct lua_call {
    struct interpreted_call call;
    uint64_t state;
    struct lua_proto proto;       /* zeroed for a C function */
    struct remote_text site_name; /* what its caller knows it as; may be empty */
};

/* Each state's calls end with a hidden one, whose anchor is the state's outermost catch. */
enum { LUA_MARK_MAIN_THREAD = PAIRING_MARKS, LUA_MARK_COROUTINE };

static inline const struct lua_version *lua_version_of(const struct glimpse *glimpse)
{
    return ((const struct lua_layout *)glimpse->layout)->version;
}
