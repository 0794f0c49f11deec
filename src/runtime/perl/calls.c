#include "runtime/perl/calls.h"

#include "base/hash.h"
#include "runtime/perl/layout.h"
#include "runtime/reader/thread_search.h"

enum { STAT_SIZE_SPREAD = 16 };

enum use { NO_INTERPRETER, UNCLAIMED, OF_THIS_THREAD };

/* The places that `die` can jump to are linked up the stack, and end in the word after `top_env`.
 */
static enum use find_use(const struct glimpse *glimpse, uint64_t interpreter)
{
    const struct perl_version *version = ((const struct perl_layout *)glimpse->layout)->version;
    for (uint64_t less = 0; less <= STAT_SIZE_SPREAD; less += STAT_SIZE_SPREAD) {
        uint64_t top = interpreter + version->top_env - less, last = 0;
        uint64_t at = peek_u64(glimpse->peek, top);
        while (at > last && glimpse_is_on_stack(glimpse, at))
            at = peek_u64(glimpse->peek, last = at);
        if (at == top + ARCH_WORD_SIZE && !peek_u64(glimpse->peek, at))
            return last ? OF_THIS_THREAD : UNCLAIMED;
    }
    return NO_INTERPRETER;
}

struct interpreter_search {
    struct thread_search search;
    uint64_t found;
};

static bool is_clue(const struct thread_search *search, uint64_t word)
{
    const struct perl_layout *layout = search->glimpse->layout;
    return thread_search_returns_to(search->glimpse, word, layout->entries, PERL_ENTRIES);
}

/* A host can call a sub without catching its errors, and then nothing says whose it is. */
static bool take(struct thread_search *search, uint64_t pointer, uint64_t clue_address)
{
    (void)clue_address;
    uint64_t *found = &((struct interpreter_search *)search)->found;
    enum use use = find_use(search->glimpse, pointer);
    if (use == OF_THIS_THREAD || (use == UNCLAIMED && !*found))
        *found = pointer;
    return use == OF_THIS_THREAD;
}

static uint64_t find_interpreter(struct glimpse *glimpse)
{
    if (*glimpse->hint && find_use(glimpse, *glimpse->hint) == OF_THIS_THREAD)
        return *glimpse->hint;
    struct interpreter_search search = {{is_clue, take, glimpse}};
    peek_resume(glimpse->peek);
    thread_search_run(&search.search, glimpse->stack_end);
    return *glimpse->hint = search.found;
}

/* Goes from the innermost context outward. Each has the statement that its caller is at. */
struct descent {
    struct glimpse *glimpse;
    uint64_t statement;
};

/* Statements are numbered as they are compiled, so a number is not used again. */
static bool add_call(struct descent *descent, struct interpreted_call call)
{
    struct peek *peek = descent->glimpse->peek;
    if (call.position) {
        call.stamp = hash_mix(call.stamp, peek_u32(peek, call.position + PERL_COP_SEQ));
        call.stamp = hash_mix(call.stamp, peek_u32(peek, call.position + PERL_COP_LINE));
        call.stamp = hash_mix(call.stamp, peek_u64(peek, call.position + PERL_COP_FILE));
    }
    return glimpse_add(descent->glimpse, &call);
}

/* A sub's depth is raised once its context is filled in, and lowered before that is popped. */
static bool read_sub(const struct descent *descent, uint64_t context, struct interpreted_call *call)
{
    struct peek *peek = descent->glimpse->peek;
    uint64_t sub = peek_u64(peek, context + PERL_CX_CV);
    if (!sub || peek_u8(peek, context) & PERL_CXP_SUB_RE_FAKE)
        return true;
    if (peek_u8(peek, sub + PERL_SV_FLAGS) != PERL_SVT_PVCV)
        return false;
    uint64_t body = peek_u64(peek, sub);
    int32_t depth = peek_i32(peek, context + PERL_CX_OLDDEPTH);
    if (peek_i32(peek, body + PERL_CV_DEPTH) <= depth)
        return true;
    /* Until its first statement, the current one is the caller's. In a recursion that is its own.
     */
    bool has_begun = depth || descent->statement != peek_u64(peek, context + PERL_CX_OLDCOP);
    call->function = sub;
    call->stamp = peek_u64(peek, body + PERL_CV_GV);
    call->position = has_begun ? descent->statement : 0;
    return true;
}

/* As for `sort` and `defer`, whose code runs in a loop of its own. */
static bool is_bare_block(uint8_t type)
{
    type &= PERL_CX_TYPE_MASK;
    return type == PERL_CXT_NULL || type == PERL_CXT_DEFER;
}

/* A call from C has no op to return to. Nor has one at the very end of a block that C runs. */
static bool is_called_from_c(struct peek *peek, uint64_t context, bool is_first)
{
    if (peek_u64(peek, context + PERL_CX_RETOP))
        return false;
    if (is_first)
        return true;
    uint8_t outer = peek_u8(peek, context - PERL_CX_SIZE);
    return !is_bare_block(outer) &&
           !((outer & PERL_CX_TYPE_MASK) == PERL_CXT_SUB && outer & PERL_CXP_SUB_RE);
}

static bool add_context(struct descent *descent, uint64_t context, bool is_first, bool is_filled)
{
    struct peek *peek = descent->glimpse->peek;
    uint8_t flags = peek_u8(peek, context), type = flags & PERL_CX_TYPE_MASK;
    if (is_bare_block(flags))
        return add_call(descent, (struct interpreted_call){.anchor = ANCHOR_UNKNOWN});
    struct interpreted_call call = {PERL_HIDDEN};
    if (is_filled && type == PERL_CXT_SUB) {
        if (!read_sub(descent, context, &call))
            return false;
    } else if (is_filled && type == PERL_CXT_EVAL && !(flags & PERL_CXP_EVALBLOCK)) {
        call.function = peek_u64(peek, context + PERL_CX_EVAL_NAME) ?: PERL_EVAL;
        call.position = descent->statement;
    } else {
        return true;
    }
    call.anchor = is_called_from_c(peek, context, is_first) ? ANCHOR_UNKNOWN : 0;
    descent->statement = peek_u64(peek, context + PERL_CX_OLDCOP);
    return add_call(descent, call);
}

/* Callbacks, such as those of ties, signals and `sort`, each have a stack of contexts. */
static bool add_stack(struct descent *descent, uint64_t info)
{
    struct peek *peek = descent->glimpse->peek;
    uint64_t contexts = peek_u64(peek, info + PERL_INFO_CXSTACK);
    int32_t last_call = peek_i32(peek, info + PERL_INFO_CXSUBIX);
    for (int64_t i = peek_i32(peek, info + PERL_INFO_CXIX); i >= 0; i--)
        if (!add_context(descent, contexts + i * PERL_CX_SIZE, i == 0, i <= last_call) ||
            peek->has_failed)
            return false;
    return true;
}

bool perl_list_calls(struct glimpse *glimpse)
{
    const struct perl_version *version = ((const struct perl_layout *)glimpse->layout)->version;
    struct peek *peek = glimpse->peek;
    uint64_t interpreter = find_interpreter(glimpse);
    if (!interpreter)
        return true;
    struct descent descent = {glimpse, peek_u64(peek, interpreter + version->curcop)};
    for (uint64_t info = peek_u64(peek, interpreter + version->curstackinfo); info;
         info = peek_u64(peek, info + PERL_INFO_PREV))
        if (!add_stack(&descent, info))
            return false;
    struct interpreted_call main = {PERL_MAIN, .position = descent.statement,
                                    .anchor = ANCHOR_UNKNOWN, .mark = PERL_MARK_MAIN};
    return add_call(&descent, main) && pairing_add_root(glimpse);
}
