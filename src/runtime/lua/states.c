/* A state runs on the thread whose stack has its innermost catch. The hint is the main state. */
#include "runtime/lua/states.h"

#include "runtime/lua/layout.h"
#include "runtime/reader/thread_search.h"

struct state_search {
    struct thread_search search;
    struct lua_states *states;
    bool knows_outermost;
};

/* It is the first object to be made, and so the last in their list. */
bool lua_state_is_main(struct peek *peek, uint64_t state)
{
    return !peek_u64(peek, state + LUA_OBJECT_NEXT);
}

static bool is_state(const struct glimpse *glimpse, uint64_t state)
{
    struct peek *peek = glimpse->peek;
    uint64_t base = state + LUA_STATE_BASE_CALL;
    return peek_u8(peek, state + LUA_OBJECT_TYPE) == LUA_TYPE_THREAD &&
           peek_u32(peek, base + LUA_CALL_STATUS) == lua_version_of(glimpse)->is_c &&
           !peek_u64(peek, base + LUA_CALL_PREVIOUS) && peek_u64(peek, state + LUA_STATE_GLOBAL);
}

/* One without a catch comes after all others. */
static uint64_t depth_of(struct peek *peek, uint64_t state)
{
    return peek_u64(peek, state + LUA_STATE_ERROR_JUMP) ?: UINT64_MAX;
}

/* As when a host uses lua_call. Nothing but the clue then says whose it is. */
static bool runs_without_catch(const struct glimpse *glimpse, uint64_t state)
{
    struct peek *peek = glimpse->peek;
    return !peek_u64(peek, state + LUA_STATE_ERROR_JUMP) &&
           !peek_u8(peek, state + lua_version_of(glimpse)->status) &&
           peek_u64(peek, state + LUA_STATE_CALL) != state + LUA_STATE_BASE_CALL;
}

static bool is_clue(const struct thread_search *search, uint64_t word)
{
    const struct lua_layout *layout = search->glimpse->layout;
    size_t count = ((const struct state_search *)search)->knows_outermost ? LUA_CALL : LUA_ENTRIES;
    return thread_search_returns_to(search->glimpse, word, layout->entries, count);
}

static bool take(struct thread_search *search, uint64_t state, uint64_t clue_address)
{
    (void)clue_address;
    const struct state_search *own = (const struct state_search *)search;
    const struct glimpse *glimpse = search->glimpse;
    if (!is_state(glimpse, state))
        return false;
    uint64_t depth = depth_of(glimpse->peek, state), *items = own->states->items;
    if (!glimpse_is_on_stack(glimpse, depth) &&
        (own->knows_outermost || !runs_without_catch(glimpse, state)))
        return false;
    size_t at = 0, count = own->states->count;
    while (at < count && depth_of(glimpse->peek, items[at]) < depth)
        at++;
    if (at < count && depth_of(glimpse->peek, items[at]) == depth)
        return false;
    memmove(items + at + 1, items + at, (count - at) * sizeof *items);
    items[at] = state;
    return ++own->states->count == LUA_MOST_STATES;
}

static bool is_in_c_function(const struct glimpse *glimpse, uint64_t state)
{
    uint64_t call = peek_u64(glimpse->peek, state + LUA_STATE_CALL);
    return peek_u32(glimpse->peek, call + LUA_CALL_STATUS) & lua_version_of(glimpse)->is_c;
}

void lua_find_states(struct glimpse *glimpse, struct lua_states *states)
{
    struct peek *peek = glimpse->peek;
    struct state_search search = {{is_clue, take, glimpse}, states};
    uint64_t main = *glimpse->hint;
    states->count = 0;
    if (is_state(glimpse, main) && glimpse_is_on_stack(glimpse, depth_of(peek, main))) {
        states->items[states->count++] = main;
        search.knows_outermost = true;
        if (is_in_c_function(glimpse, main))
            thread_search_run(&search.search, depth_of(peek, main));
        return;
    }
    peek_resume(peek);
    thread_search_run(&search.search, glimpse->stack_end);
    main = states->count ? states->items[states->count - 1] : 0;
    *glimpse->hint = main && lua_state_is_main(peek, main) ? main : 0;
}
