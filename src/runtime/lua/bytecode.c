#include "runtime/lua/bytecode.h"

#include "base/macros.h"

enum {
    OP_MOVE = 0,
    OP_LOADNIL = 8,
    OP_GETUPVAL = 9,
    OP_SETUPVAL = 10,
    OP_GETTABUP = 11,
    OP_GETFIELD = 14,
    OP_SETTABUP = 15,
    OP_SETFIELD = 18,
    OP_SELF = 20,
    OP_MMBIN = 46,
    OP_MMBINK = 48,
    OP_CLOSE = 54,
    OP_JMP = 56,
    OP_TEST = 66,
    OP_CALL = 68,
    OP_TAILCALL = 69,
    OP_SETLIST = 78,
    OP_VARARG = 80,

    JUMP_BIAS = (1 << 24) - 1,
    LONGEST_ARGUMENTS = 512, /* in instructions */
    LONGEST_CHOICE = 32,
    UPVALUE_SIZE = 16,
};

struct operation {
    uint8_t code, a, b, c;
    bool k;
    int32_t jump;
};

struct line_mark {
    uint32_t pc, line;
};

struct local {
    uint64_t name;
    uint32_t start_pc, end_pc;
};

struct remote_text lua_string(const struct glimpse *glimpse, uint64_t string)
{
    struct peek *peek = glimpse->peek;
    uint8_t type = string ? peek_u8(peek, string + LUA_OBJECT_TYPE) : 0;
    uint64_t bytes = string + LUA_STRING_BYTES;
    if (type == LUA_TYPE_SHORT_STRING)
        return (struct remote_text){bytes, peek_u8(peek, string + LUA_STRING_SHORT_SIZE)};
    if (type != LUA_TYPE_LONG_STRING)
        return (struct remote_text){0};
    if (lua_version_of(glimpse)->has_long_strings_apart)
        bytes = peek_u64(peek, bytes);
    return (struct remote_text){bytes, peek_u64(peek, string + LUA_STRING_LONG_SIZE)};
}

/* Each instruction has its step from the line of the one before, or else a mark with its line. */
uint32_t lua_find_line(struct peek *peek, const struct lua_proto *proto, uint32_t pc)
{
    if (pc >= proto->line_step_count)
        return 0;
    struct line_mark last = {UINT32_MAX, proto->first_line}, mark;
    for (uint32_t low = 0, high = proto->line_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        peek_bytes(peek, proto->lines + middle * sizeof mark, &mark, sizeof mark);
        if (mark.pc > pc) {
            high = middle;
        } else {
            last = mark;
            low = middle + 1;
        }
    }
    for (uint32_t at = last.pc + 1; at <= pc && !peek->has_failed; at++)
        last.line += (int8_t)peek_u8(peek, proto->line_steps + at);
    return last.line;
}

static struct operation decode(uint32_t word)
{
    return (struct operation){word & 0x7f, word >> 7,      word >> 16,
                              word >> 24,  word >> 15 & 1, (int32_t)(word >> 7) - JUMP_BIAS};
}

static struct operation operation_at(struct peek *peek, const struct lua_proto *proto, uint32_t pc)
{
    return decode(peek_u32(peek, proto->code + pc * sizeof(uint32_t)));
}

/* Of the operations that an expression can have. */
static bool sets_register(struct operation operation, uint8_t slot)
{
    uint8_t code = operation.code;
    if (code == OP_LOADNIL)
        return slot >= operation.a && slot - operation.a <= operation.b;
    return operation.a == slot && code != OP_SETUPVAL && code != OP_SETLIST && code <= OP_VARARG &&
           !(code >= OP_SETTABUP && code <= OP_SETFIELD) &&
           !(code >= OP_MMBIN && code <= OP_MMBINK) && !(code >= OP_CLOSE && code <= OP_TEST);
}

/* As in `(f or g)()`, where either may be the one. */
static bool may_be_skipped(struct peek *peek, const struct lua_proto *proto, uint32_t pc,
                           uint32_t call_pc)
{
    uint32_t words[LONGEST_CHOICE], first = pc - MIN(pc, LONGEST_CHOICE);
    peek_bytes(peek, proto->code + first * sizeof *words, words, (pc - first) * sizeof *words);
    for (uint32_t at = first; at < pc; at++) {
        struct operation operation = decode(words[at - first]);
        int64_t target = (int64_t)at + 1 + operation.jump;
        if (operation.code == OP_JMP && target > pc && target <= call_pc)
            return true;
    }
    return false;
}

/* Registers go to the variables that are in scope, in their order. */
static uint64_t local_name(struct peek *peek, const struct lua_proto *proto, uint32_t pc,
                           uint8_t slot)
{
    struct local local;
    for (uint32_t i = 0; i < proto->local_count; i++) {
        if (!peek_bytes(peek, proto->locals + i * sizeof local, &local, sizeof local) ||
            local.start_pc > pc)
            break;
        if (pc < local.end_pc && slot-- == 0)
            return local.name;
    }
    return 0;
}

static uint64_t constant_name(struct peek *peek, const struct lua_proto *proto, uint8_t index)
{
    uint64_t value = proto->constants + (uint64_t)index * LUA_VALUE_SIZE;
    bool is_name = index < proto->constant_count &&
                   peek_u8(peek, value + LUA_VALUE_TAG) == LUA_TAG_SHORT_STRING;
    return is_name ? peek_u64(peek, value) : 0;
}

static uint64_t name_loaded_by(const struct glimpse *glimpse, const struct lua_proto *proto,
                               uint32_t pc)
{
    struct peek *peek = glimpse->peek;
    struct operation load = operation_at(peek, proto, pc);
    bool has_constant_key = load.k || lua_version_of(glimpse)->minor > 4;
    if (load.code == OP_MOVE) /* a parameter's name would lump all callbacks together */
        return load.b < proto->parameter_count ? 0 : local_name(peek, proto, pc, load.b);
    if (load.code == OP_GETUPVAL && load.b < proto->upvalue_count)
        return peek_u64(peek, proto->upvalues + (uint64_t)load.b * UPVALUE_SIZE);
    if (load.code == OP_GETTABUP || load.code == OP_GETFIELD ||
        (load.code == OP_SELF && has_constant_key))
        return constant_name(peek, proto, load.c);
    return 0;
}

/* The function is loaded first, and the arguments use only the registers above it. */
struct remote_text lua_name_callee(const struct glimpse *glimpse, const struct lua_proto *proto,
                                   uint32_t pc, int64_t slot)
{
    struct peek *peek = glimpse->peek;
    struct operation call = operation_at(peek, proto, pc);
    if ((call.code != OP_CALL && call.code != OP_TAILCALL) ||
        (slot != LUA_ANY_SLOT && slot != call.a))
        return (struct remote_text){0};
    for (uint32_t at = pc; at-- > pc - MIN(pc, LONGEST_ARGUMENTS);)
        if (sets_register(operation_at(peek, proto, at), call.a))
            return lua_string(glimpse, may_be_skipped(peek, proto, at, pc)
                                           ? 0
                                           : name_loaded_by(glimpse, proto, at));
    return (struct remote_text){0};
}
