#include "runtime/lua/names.h"

#include <stdio.h>

#include "base/macros.h"
#include "runtime/lua/bytecode.h"

enum {
    NODES_AT_ONCE = 32,
    MOST_NODE_BITS = 12,       /* of the globals and of the list of modules */
    MOST_MODULE_NODE_BITS = 8, /* a larger table is taken for data */
    MOST_NODES = 8192,         /* in one search */
};

/* An entry in the hashed part of a table. */
struct node {
    uint64_t value;
    uint8_t value_tag, key_tag;
    uint64_t key;
};

struct table_search {
    const struct glimpse *glimpse;
    uint64_t function;
    const char *wanted_key;
    size_t nodes_left;
    uint64_t field; /* the key under which a module has the function */
};

typedef bool node_test(struct table_search *search, const struct node *node);

/* Among the entries whose keys are names. The result is zeroed if none passes. */
static struct node find_node(struct table_search *search, uint64_t table, unsigned most_bits,
                             node_test *test)
{
    struct peek *peek = search->glimpse->peek;
    unsigned bits = table ? peek_u8(peek, table + LUA_TABLE_NODE_BITS) : 0;
    size_t count = table && bits <= most_bits ? (size_t)1 << bits : 0,
           step = MIN(count, NODES_AT_ONCE);
    struct node nodes[NODES_AT_ONCE];
    for (size_t at = 0; at < count && search->nodes_left >= step; at += step) {
        search->nodes_left -= step;
        peek_bytes(peek, peek_u64(peek, table + LUA_TABLE_NODES) + at * sizeof *nodes, nodes,
                   step * sizeof *nodes);
        for (size_t i = 0; i < step; i++)
            if (nodes[i].key_tag == LUA_TAG_SHORT_STRING && test(search, &nodes[i]))
                return nodes[i];
    }
    return (struct node){0};
}

static bool is_wanted_table(struct table_search *search, const struct node *node)
{
    return node->value_tag == LUA_TAG_TABLE &&
           remote_text_equals(search->glimpse->peek, lua_string(search->glimpse, node->key),
                              search->wanted_key);
}

static uint64_t find_table(struct table_search *search, uint64_t table, const char *key)
{
    search->wanted_key = key;
    return find_node(search, table, MOST_NODE_BITS, is_wanted_table).value;
}

static bool is_function(struct table_search *search, const struct node *node)
{
    uint8_t tag = node->value_tag;
    return node->value == search->function &&
           (tag == LUA_TAG_CLOSURE || tag == LUA_TAG_C_CLOSURE || tag == LUA_TAG_LIGHT_FUNCTION);
}

static bool has_function(struct table_search *search, const struct node *node)
{
    if (node->value_tag == LUA_TAG_TABLE)
        search->field = find_node(search, node->value, MOST_MODULE_NODE_BITS, is_function).key;
    return search->field;
}

/* A table may be in the middle of being resized. The name then comes from elsewhere. */
static bool name_by_tables(const struct glimpse *glimpse, const struct lua_call *lua, char *text)
{
    struct peek *peek = glimpse->peek;
    struct table_search search = {glimpse, lua->call.function, .nodes_left = MOST_NODES};
    uint64_t global_state = peek_u64(peek, lua->state + LUA_STATE_GLOBAL);
    uint64_t modules =
        find_table(&search, peek_u64(peek, global_state + LUA_GLOBAL_REGISTRY), "_LOADED");
    uint64_t globals = find_table(&search, modules, "_G");
    uint64_t key = find_node(&search, globals, MOST_NODE_BITS, is_function).key;
    key = key ?: find_node(&search, modules, MOST_NODE_BITS, has_function).key;
    key = key ?: find_node(&search, globals, MOST_NODE_BITS, has_function).key;
    frame_text_add_remote(text, peek, lua_string(glimpse, key));
    if (search.field) {
        frame_text_add(text, ".");
        frame_text_add_remote(text, peek, lua_string(glimpse, search.field));
    }
    if (peek->has_failed)
        *text = '\0';
    peek->has_failed = false;
    return *text;
}

/* A source is a path after '@', a label after '=', or else the very text that was loaded. */
static void name_file(const struct glimpse *glimpse, const struct lua_proto *proto, char *text)
{
    struct remote_text source = lua_string(glimpse, proto->source);
    uint8_t first = source.size ? peek_u8(glimpse->peek, source.address) : 0;
    if (first == '@' || first == '=')
        frame_text_add_remote(text, glimpse->peek,
                              (struct remote_text){source.address + 1, source.size - 1});
    else if (first)
        frame_text_add(text, "[string]");
}

static void name_by_place(const struct lua_proto *proto, struct runtime_frame *frame)
{
    char end[16] = ">";
    if (proto->first_line)
        snprintf(end, sizeof end, ":%u>", proto->first_line);
    frame_text_add(frame->function, "<");
    frame_text_add_base_name(frame->function, *frame->file ? frame->file : "?");
    frame_text_add(frame->function, end);
}

bool lua_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                  struct runtime_frame *frame)
{
    if (!call->function)
        return true;
    const struct lua_call *lua = (const struct lua_call *)call;
    if (!name_by_tables(glimpse, lua, frame->function))
        frame_text_add_remote(frame->function, glimpse->peek, lua->site_name);
    if (!lua->proto.code)
        return true;
    name_file(glimpse, &lua->proto, frame->file);
    frame->line = lua_find_line(glimpse->peek, &lua->proto, call->position);
    if (!*frame->function)
        name_by_place(&lua->proto, frame);
    return true;
}
