#include "runtime/ruby/calls.h"

#include "base/hash.h"
#include "runtime/reader/thread_search.h"
#include "runtime/ruby/layout.h"

/* Frames grow down from the end of a fiber's stack of values. */
struct frames {
    uint64_t first, end;
};

/* Empty unless this is an execution context whose innermost catch is on the stack, below `limit`.
 */
static struct frames find_frames(const struct glimpse *glimpse, uint64_t context, uint64_t limit)
{
    struct peek *peek = glimpse->peek;
    uint64_t tag = peek_u64(peek, context + RB_EC_TAG);
    if (!glimpse_is_on_stack(glimpse, tag) || tag > limit)
        return (struct frames){0};
    uint64_t start = peek_u64(peek, context + RB_EC_VM_STACK);
    uint64_t words = peek_u64(peek, context + RB_EC_VM_STACK_SIZE);
    struct frames frames = {peek_u64(peek, context + RB_EC_CFP), start + words * ARCH_WORD_SIZE};
    bool is_sound = words <= UINT32_MAX && start < frames.first && frames.first < frames.end &&
                    (frames.end - frames.first) % ruby_version_of(glimpse)->frame_size == 0;
    return is_sound ? frames : (struct frames){0};
}

/* A catch starts so, unless it is for `throw`. */
static bool is_clue(const struct thread_search *search, uint64_t word)
{
    return word == ruby_version_of(search->glimpse)->undefined;
}

static bool take(struct thread_search *search, uint64_t pointer, uint64_t clue_address)
{
    if (!find_frames(search->glimpse, pointer, clue_address).first)
        return false;
    *search->glimpse->hint = pointer;
    return true;
}

static struct frames find_own_frames(struct glimpse *glimpse)
{
    struct frames frames = find_frames(glimpse, *glimpse->hint, UINT64_MAX);
    if (frames.first)
        return frames;
    *glimpse->hint = 0;
    peek_resume(glimpse->peek);
    thread_search_run(&(struct thread_search){is_clue, take, glimpse}, glimpse->stack_end);
    return *glimpse->hint ? find_frames(glimpse, *glimpse->hint, UINT64_MAX) : frames;
}

static bool is_memo(struct peek *peek, uint64_t object, uint64_t type)
{
    return object && (peek_u64(peek, object) & RB_IMEMO_MASK) == type;
}

/* A block's environment leads out to that of its method. */
static uint64_t find_method(struct peek *peek, uint64_t environment)
{
    while (!(peek_u64(peek, environment) & RB_FLAG_LOCAL) && !peek->has_failed)
        environment = peek_u64(peek, environment + RB_ENV_PREVIOUS) & ~UINT64_C(3);
    uint64_t method = peek_u64(peek, environment + RB_ENV_METHOD);
    if (is_memo(peek, method, RB_IMEMO_SVAR))
        method = peek_u64(peek, method + RB_SVAR_METHOD);
    return is_memo(peek, method, RB_IMEMO_MENT) ? method : 0;
}

/* Each definition has a serial number of its own. */
static struct ruby_call begin_call(struct peek *peek, uint64_t environment)
{
    struct ruby_call call = {.method = find_method(peek, environment)};
    if (call.method) {
        uint64_t definition = peek_u64(peek, call.method + RB_METHOD_DEF);
        call.call.stamp = hash_mix(hash_number(peek_u64(peek, definition + RB_DEF_SERIAL)),
                                   peek_u64(peek, call.method + RB_METHOD_OWNER));
    }
    return call;
}

static bool add_ruby_call(struct glimpse *glimpse, uint64_t frame, uint64_t environment,
                          uint32_t flags)
{
    struct peek *peek = glimpse->peek;
    uint64_t iseq = peek_u64(peek, frame + RB_FRAME_ISEQ);
    if (!is_memo(peek, iseq, RB_IMEMO_ISEQ))
        return false;
    uint64_t body = peek_u64(peek, iseq + RB_ISEQ_BODY), pc = peek_u64(peek, frame + RB_FRAME_PC);
    uint64_t position = (pc - peek_u64(peek, body + RB_BODY_ENCODED)) / ARCH_WORD_SIZE;
    /* An extension is loaded within such a frame, which no loop ever runs. */
    if ((flags & RB_MAGIC_MASK) == RB_MAGIC_TOP && !position)
        return true;
    struct ruby_call ruby = begin_call(peek, environment);
    ruby.call.function = body;
    ruby.call.stamp = hash_mix(ruby.call.stamp, peek_u64(peek, body + RB_BODY_LABEL));
    ruby.call.stamp = hash_mix(ruby.call.stamp, peek_u64(peek, body + RB_BODY_PATH));
    ruby.call.position = position <= peek_u32(peek, body + RB_BODY_SIZE) ? position : 0;
    ruby.call.anchor = flags & RB_FLAG_FINISH ? ANCHOR_UNKNOWN : 0;
    return glimpse_add(glimpse, &ruby.call);
}

static bool add_c_call(struct glimpse *glimpse, uint64_t environment)
{
    struct ruby_call ruby = begin_call(glimpse->peek, environment);
    ruby.call.function = ruby.method;
    return ruby.method && glimpse_add(glimpse, &ruby.call);
}

static bool add_frame(struct glimpse *glimpse, uint64_t frame)
{
    uint64_t environment = peek_u64(glimpse->peek, frame + RB_FRAME_EP);
    uint32_t flags = peek_u32(glimpse->peek, environment);
    switch (flags & RB_MAGIC_MASK) {
    case RB_MAGIC_METHOD:
    case RB_MAGIC_BLOCK:
    case RB_MAGIC_CLASS:
    case RB_MAGIC_TOP:
    case RB_MAGIC_EVAL:
    case RB_MAGIC_RESCUE:
        return add_ruby_call(glimpse, frame, environment, flags);
    case RB_MAGIC_CFUNC:
        return add_c_call(glimpse, environment);
    case RB_MAGIC_IFUNC:
    case RB_MAGIC_DUMMY:
        return true;
    default:
        return false;
    }
}

bool ruby_list_calls(struct glimpse *glimpse)
{
    struct frames frames = find_own_frames(glimpse);
    if (!frames.first)
        return true;
    for (uint64_t at = frames.first; at < frames.end; at += ruby_version_of(glimpse)->frame_size)
        if (!add_frame(glimpse, at))
            return false;
    return pairing_add_root(glimpse);
}
