#include "runtime/ruby/names.h"

#include "runtime/ruby/layout.h"
#include "runtime/ruby/lines.h"
#include "runtime/ruby/objects.h"

enum {
    CLASS_EXTENSION = 24, /* Ruby 3.1 */
    EXTENSION_VARIABLES = 8,
    TABLE_START = 32,
    TABLE_BOUND = 40,
    TABLE_ENTRIES = 48,

    CLASS_VARIABLES = 32, /* Ruby 3.2 */
    CLASS_SHAPE = 4,
    VM_SHAPES = 376,
    SHAPE_OF_VARIABLE = 1,
};

struct table_entry {
    uint64_t hash, id, value; /* a deleted one has the highest hash */
};

struct shape {
    uint64_t edges, id;
    uint32_t variable_count, capacity;
    uint8_t type, size_pool;
    uint32_t parent;
};

static uint64_t variable_by_table(const struct glimpse *glimpse, uint64_t class, const char *name)
{
    struct peek *peek = glimpse->peek;
    uint64_t table = peek_u64(peek, peek_u64(peek, class + CLASS_EXTENSION) + EXTENSION_VARIABLES);
    if (!table)
        return 0;
    uint64_t id_names = ruby_find_id_names(glimpse),
             entries = peek_u64(peek, table + TABLE_ENTRIES);
    uint64_t end = peek_u64(peek, table + TABLE_BOUND);
    struct table_entry entry;
    for (uint64_t i = peek_u64(peek, table + TABLE_START);
         i < end && peek_bytes(peek, entries + i * sizeof entry, &entry, sizeof entry); i++)
        if (entry.hash != UINT64_MAX &&
            remote_text_equals(peek, ruby_id_name(glimpse, id_names, entry.id), name))
            return entry.value;
    return 0;
}

/* A shape adds one variable to its parent's. */
static uint64_t variable_by_shape(const struct glimpse *glimpse, uint64_t class, const char *name)
{
    const struct ruby_layout *layout = glimpse->layout;
    struct peek *peek = glimpse->peek;
    uint64_t id_names = ruby_find_id_names(glimpse);
    uint64_t shapes =
        peek_u64(peek, peek_u64(peek, glimpse->load_bias + layout->vm_pointer) + VM_SHAPES);
    struct shape shape = {.parent = peek_u32(peek, class + CLASS_SHAPE)};
    while (shape.parent != UINT32_MAX &&
           peek_bytes(peek, shapes + shape.parent * sizeof shape, &shape, sizeof shape))
        if (shape.type == SHAPE_OF_VARIABLE &&
            remote_text_equals(peek, ruby_id_name(glimpse, id_names, shape.id), name))
            return peek_u64(peek, peek_u64(peek, class + CLASS_VARIABLES) +
                                      (shape.variable_count - 1) * sizeof(uint64_t));
    return 0;
}

static uint64_t class_fact(const struct glimpse *glimpse, uint64_t class, const char *variable,
                           uint64_t field)
{
    unsigned type = ruby_type_of(glimpse->peek, class);
    if (type != RB_T_CLASS && type != RB_T_MODULE)
        return 0;
    if (ruby_version_of(glimpse)->class_facts == RB_IN_TABLE)
        return variable_by_table(glimpse, class, variable);
    if (ruby_version_of(glimpse)->class_facts == RB_IN_SHAPE)
        return variable_by_shape(glimpse, class, variable);
    return peek_u64(glimpse->peek, class + field);
}

static void add_owner(const struct glimpse *glimpse, uint64_t method, char *text)
{
    const struct ruby_version *version = ruby_version_of(glimpse);
    struct peek *peek = glimpse->peek;
    uint64_t class = peek_u64(peek, method + RB_METHOD_OWNER);
    bool is_singleton =
        ruby_type_of(peek, class) == RB_T_CLASS && peek_u64(peek, class) & version->singleton_flag;
    if (is_singleton)
        class = class_fact(glimpse, class, "__attached__", version->attached);
    struct remote_text name =
        ruby_string(glimpse, class_fact(glimpse, class, "__classpath__", version->classpath));
    if (!name.size || peek_u8(peek, name.address) == '#') /* as in "#<Module:0x...>::Inner" */
        return;
    frame_text_add_remote(text, peek, name);
    frame_text_add(text, is_singleton ? "." : "#");
}

/* Without a name it is left to its native frame. */
static void name_c_function(const struct glimpse *glimpse, uint64_t method, char *text)
{
    struct peek *peek = glimpse->peek;
    uint64_t id = peek_u64(peek, peek_u64(peek, method + RB_METHOD_DEF) + RB_DEF_ORIGINAL_ID);
    struct remote_text name = ruby_id_name(glimpse, ruby_find_id_names(glimpse), id);
    if (!name.size)
        return;
    add_owner(glimpse, method, text);
    frame_text_add_remote(text, peek, name);
}

/* The label is the method's name, after words such as "block in ". */
static bool name_code(const struct glimpse *glimpse, uint64_t body, uint64_t method, char *text)
{
    struct peek *peek = glimpse->peek;
    struct remote_text label = ruby_string(glimpse, peek_u64(peek, body + RB_BODY_LABEL));
    struct remote_text base = ruby_string(glimpse, peek_u64(peek, body + RB_BODY_BASE_LABEL));
    if (!method || base.size > label.size) {
        frame_text_add_remote(text, peek, label);
    } else {
        frame_text_add_remote(text, peek,
                              (struct remote_text){label.address, label.size - base.size});
        add_owner(glimpse, method, text);
        frame_text_add_remote(text, peek, base);
    }
    return label.address;
}

/* It is one string, or the path as it was given and perhaps the real one. */
static struct remote_text find_path(const struct glimpse *glimpse, uint64_t body)
{
    uint64_t path = peek_u64(glimpse->peek, body + RB_BODY_PATH);
    if (ruby_type_of(glimpse->peek, path) != RB_T_ARRAY)
        return ruby_string(glimpse, path);
    struct remote_text real = ruby_string(glimpse, ruby_array_entry(glimpse, path, 1));
    return real.size ? real : ruby_string(glimpse, ruby_array_entry(glimpse, path, 0));
}

bool ruby_describe(struct glimpse *glimpse, const struct interpreted_call *call,
                   struct runtime_frame *frame)
{
    if (!call->function)
        return true;
    uint64_t method = ((const struct ruby_call *)call)->method;
    if (call->function == method) {
        name_c_function(glimpse, method, frame->function);
        return true;
    }
    frame_text_add_remote(frame->file, glimpse->peek, find_path(glimpse, call->function));
    /* The position is past the instruction that runs. */
    frame->line = call->position ? ruby_find_line(glimpse, call->function, call->position - 1) : 0;
    return name_code(glimpse, call->function, method, frame->function);
}
