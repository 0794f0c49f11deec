#include "runtime/lua/calls.h"

#include "base/hash.h"
#include "runtime/lua/bytecode.h"
#include "runtime/lua/states.h"
#include "runtime/reader/thread_search.h"

enum { INSTRUCTION_SIZE = 4 };

struct activation {
    struct lua_call lua;
    uint64_t slot; /* where its function is on the stack of values */
    uint32_t status;
    bool is_sound;
};

static bool read_place(const struct glimpse *glimpse, uint64_t info, bool is_innermost,
                       struct lua_call *lua)
{
    struct peek *peek = glimpse->peek;
    struct lua_proto *proto = &lua->proto;
    peek_bytes(peek, peek_u64(peek, lua->call.function + LUA_CLOSURE_PROTO), proto, sizeof *proto);
    uint64_t size = (uint64_t)proto->code_count * INSTRUCTION_SIZE;
    uint64_t next = peek_u64(peek, info + LUA_CALL_SAVED_PC);
    if (proto->type != LUA_TYPE_PROTO || next - proto->code > size)
        return false;
    if (is_innermost)
        next = thread_search_register(glimpse, proto->code + 1, proto->code + size + 1) ?: next;
    uint64_t done = (next - proto->code) / INSTRUCTION_SIZE;
    lua->call.position = done ? done - 1 : 0;
    return true;
}

static struct activation read_activation(const struct glimpse *glimpse, uint64_t info,
                                         bool is_innermost)
{
    struct peek *peek = glimpse->peek;
    struct activation found = {.slot = peek_u64(peek, info + LUA_CALL_FUNC),
                               .status = peek_u32(peek, info + LUA_CALL_STATUS)};
    uint8_t tag = peek_u8(peek, found.slot + LUA_VALUE_TAG);
    found.lua.call.function = peek_u64(peek, found.slot);
    if (found.status & lua_version_of(glimpse)->is_c)
        found.is_sound = tag == LUA_TAG_LIGHT_FUNCTION || tag == LUA_TAG_C_CLOSURE;
    else
        found.is_sound =
            tag == LUA_TAG_CLOSURE && read_place(glimpse, info, is_innermost, &found.lua);
    return found;
}

/* The caller's instruction may instead have led to a metamethod, a hook or a finalizer. Those are
 * called from C, in a slot of their own. */
static struct remote_text name_by_site(const struct glimpse *glimpse,
                                       const struct activation *callee,
                                       const struct activation *caller)
{
    const struct lua_version *version = lua_version_of(glimpse);
    if (!caller->is_sound || caller->status & version->is_c ||
        callee->status & (version->is_fresh | version->is_tail))
        return (struct remote_text){0};
    int64_t slot = (int64_t)((callee->slot - caller->slot) / LUA_VALUE_SIZE) - 1;
    return lua_name_callee(glimpse, &caller->lua.proto, caller->lua.call.position,
                           callee->status & version->is_c ? slot : LUA_ANY_SLOT);
}

/* A result takes its function's slot just before the call is popped. Such a call is hidden. */
static bool add_call(struct glimpse *glimpse, uint64_t state, struct activation *callee,
                     const struct activation *caller)
{
    struct lua_call *lua = &callee->lua;
    if (callee->is_sound) {
        lua->state = state;
        lua->site_name = name_by_site(glimpse, callee, caller);
        uint64_t stamp = remote_text_hash(glimpse->peek, lua_string(glimpse, lua->proto.source));
        stamp = hash_mix(hash_mix(stamp, lua->proto.code), lua->proto.first_line);
        lua->call.stamp = hash_mix(stamp, remote_text_hash(glimpse->peek, lua->site_name));
    } else {
        *lua = (struct lua_call){0};
    }
    lua->call.anchor = callee->status & lua_version_of(glimpse)->is_fresh ? ANCHOR_UNKNOWN : 0;
    return glimpse_add(glimpse, &lua->call);
}

static uint64_t outermost_catch(const struct glimpse *glimpse, uint64_t state)
{
    uint64_t last = ANCHOR_UNKNOWN, at = peek_u64(glimpse->peek, state + LUA_STATE_ERROR_JUMP);
    while (at > last && glimpse_is_on_stack(glimpse, at))
        at = peek_u64(glimpse->peek, last = at);
    return last;
}

static bool add_state(struct glimpse *glimpse, uint64_t state, bool is_innermost)
{
    struct peek *peek = glimpse->peek;
    uint64_t info = peek_u64(peek, state + LUA_STATE_CALL);
    struct activation callee = read_activation(glimpse, info, is_innermost);
    for (bool is_top = true; info != state + LUA_STATE_BASE_CALL; is_top = false) {
        info = peek_u64(peek, info + LUA_CALL_PREVIOUS);
        struct activation caller = read_activation(glimpse, info, false);
        if (!(callee.is_sound || is_top) || !add_call(glimpse, state, &callee, &caller))
            return false;
        callee = caller;
    }
    struct interpreted_call end = {.anchor = outermost_catch(glimpse, state),
                                   .mark = lua_state_is_main(peek, state) ? LUA_MARK_MAIN_THREAD
                                                                          : LUA_MARK_COROUTINE};
    return glimpse_add(glimpse, &end);
}

bool lua_list_calls(struct glimpse *glimpse)
{
    struct lua_states states;
    lua_find_states(glimpse, &states);
    for (size_t i = 0; i < states.count; i++)
        if (!add_state(glimpse, states.items[i], i == 0))
            return false;
    return true;
}
