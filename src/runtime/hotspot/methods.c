#include "runtime/hotspot/methods.h"

#include "runtime/hotspot/numbers.h"

enum { TAG_OF_TEXT = 1, HAS_LINES = 1 }; /* in a constant pool; in a ConstMethod's flags */

struct line_start {
    uint16_t bytecode_index, line;
};

void jvm_methods_deinit(struct jvm_methods *methods)
{
    VECTOR_EACH(method, &methods->all)
        vector_deinit(&method->lines);
    id_map_deinit(&methods->all);
    string_pool_deinit(&methods->texts);
    methods->texts = (struct string_pool){0};
}

/* Java writes a character beyond 16 bits as two surrogates of three bytes each. */
static void join_surrogates(char *text)
{
    uint8_t *to = (uint8_t *)text;
    for (const uint8_t *from = to; *from;) {
        if (from[0] != 0xed || from[1] >> 4 != 0xa || !from[2] || from[3] != 0xed ||
            from[4] >> 4 != 0xb || !from[5]) {
            *to++ = *from++;
            continue;
        }
        uint32_t point = 0x10000 + ((from[1] & 0xf) << 16 | (from[2] & 0x3f) << 10 |
                                    (from[4] & 0xf) << 6 | (from[5] & 0x3f));
        from += 6;
        *to++ = 0xf0 | point >> 18;
        for (int shift = 12; shift >= 0; shift -= 6)
            *to++ = 0x80 | (point >> shift & 0x3f);
    }
    *to = '\0';
}

/* No name is empty, or has a zero byte. */
static bool read_symbol(const struct jvm_layout *layout, struct peek *peek, uint64_t symbol,
                        char text[RUNTIME_TEXT_SIZE])
{
    size_t length = peek_u16(peek, symbol + layout->symbol.length);
    length = MIN(length, RUNTIME_TEXT_SIZE - 1);
    peek_bytes(peek, symbol + layout->symbol.text, text, length);
    text[length] = '\0';
    bool is_name = length && strlen(text) == length;
    join_surrogates(text);
    return is_name;
}

static bool read_pool_text(const struct jvm_layout *layout, struct peek *peek, uint64_t pool,
                           uint64_t index, char text[RUNTIME_TEXT_SIZE])
{
    uint64_t tags = peek_u64(peek, pool + layout->pool.tags) + layout->byte_array_items;
    uint64_t slot = pool + layout->pool.header_size + index * ARCH_WORD_SIZE;
    return index < peek_u32(peek, pool + layout->pool.length) &&
           peek_u8(peek, tags + index) == TAG_OF_TEXT &&
           read_symbol(layout, peek, peek_u64(peek, slot), text);
}

/* A hidden class, such as a lambda's, has its address at the end of its name. That differs from run
 * to run, and would keep profiles from being compared. */
static void drop_address(char *class)
{
    char *plus = strrchr(class, '+');
    if (plus && strncmp(plus, "+0x", 3) == 0 && !plus[3 + strspn(plus + 3, "0123456789abcdef")])
        *plus = '\0';
}

static bool read_names(struct jvm_methods *methods, const struct jvm_layout *layout,
                       struct peek *peek, uint64_t constant, struct jvm_method *method)
{
    char class[RUNTIME_TEXT_SIZE], name[RUNTIME_TEXT_SIZE], source[RUNTIME_TEXT_SIZE];
    uint64_t pool = peek_u64(peek, constant + layout->const_method.pool);
    uint64_t holder = peek_u64(peek, pool + layout->pool.holder);
    uint16_t name_index = peek_u16(peek, constant + layout->const_method.name_index);
    uint16_t source_index = peek_u16(peek, pool + layout->pool.source_index);
    uint64_t symbol = peek_u64(peek, holder + layout->class_name);
    /* The high half of that field is random. */
    method->class_stamp = symbol << 16 | peek_u32(peek, symbol + layout->symbol.hash) >> 16;
    if (!read_symbol(layout, peek, symbol, class) ||
        !read_pool_text(layout, peek, pool, name_index, name) || peek->has_failed)
        return false;
    bool has_source = read_pool_text(layout, peek, pool, source_index, source);
    drop_address(class);
    const char *slash = strrchr(class, '/');
    int folder_length = slash ? (int)(slash + 1 - class) : 0;
    AUTO_FREE char *file = has_source ? xformat("%.*s%s", folder_length, class, source) : NULL;
    for (char *at = class; (at = strchr(at, '/'));)
        *at = '.';
    AUTO_FREE char *function = xformat("%s.%s", class, name);
    method->function = string_pool_keep(&methods->texts, function);
    method->file = string_pool_keep(&methods->texts, file ?: "");
    return true;
}

/* The table follows the bytecodes. A byte has five bits to add to the index, and three to add to
 * the line; or it says that two longer numbers follow. */
static void read_lines(const struct jvm_layout *layout, struct peek *peek, uint64_t end,
                       struct jvm_method *method)
{
    enum { LONG_STEP = 0xff, LINE_BITS = 3, MOST_LINES = UINT16_MAX };
    struct line_start start = {0};
    uint64_t at = method->code + method->code_size;
    for (uint8_t step;
         at < end && method->lines.count < MOST_LINES && (step = peek_u8(peek, at++));) {
        if (step == LONG_STEP) {
            start.bytecode_index += jvm_number_read_signed(layout, peek, &at);
            start.line += jvm_number_read_signed(layout, peek, &at);
        } else {
            start.bytecode_index += step >> LINE_BITS;
            start.line += step % (1 << LINE_BITS);
        }
        vector_push(&method->lines, start);
    }
}

static bool read_method(struct jvm_methods *methods, const struct jvm_layout *layout,
                        struct peek *peek, uint64_t address, struct jvm_method *method)
{
    uint64_t constant = peek_u64(peek, address + layout->method.constant);
    uint64_t words = peek_u32(peek, constant + layout->const_method.words);
    uint64_t end = constant + words * ARCH_WORD_SIZE;
    method->code = constant + layout->const_method.header_size;
    method->code_size = peek_u16(peek, constant + layout->const_method.code_size);
    if ((address | constant) % ARCH_WORD_SIZE || method->code + method->code_size > end ||
        !read_names(methods, layout, peek, constant, method))
        return false;
    if (peek_u8(peek, constant + layout->const_method.flags) & HAS_LINES)
        read_lines(layout, peek, end, method);
    return true;
}

static bool is_same_method(const struct jvm_method *a, const struct jvm_method *b)
{
    return a->function == b->function && a->code == b->code && a->class_stamp == b->class_stamp;
}

/* If a class has been unloaded since the sample, the address is believed only if it still has the
 * method that it had before. */
const struct jvm_method *jvm_methods_find(struct jvm_methods *methods,
                                          const struct jvm_layout *layout, struct peek *peek,
                                          uint64_t address, uint64_t time_ns)
{
    struct unloading *unloading = &methods->unloading;
    struct jvm_method *known = id_map_find(&methods->all, address);
    if (!unloading_update(unloading, peek))
        return known && known->unloads == unloading->unloads &&
                       unloading_is_rare(unloading, time_ns)
                   ? known
                   : NULL;
    if (known && known->collections == unloading->collections &&
        known->unloads == unloading->unloads)
        return known;
    struct jvm_method fresh = {.collections = unloading->collections,
                               .unloads = unloading->unloads};
    if (!read_method(methods, layout, peek, address, &fresh))
        return NULL;
    if (!unloading_has_spared(unloading, peek, time_ns)) {
        vector_deinit(&fresh.lines);
        return known && is_same_method(known, &fresh) ? known : NULL;
    }
    known = id_map_intern(&methods->all, address, (struct jvm_method){0});
    vector_deinit(&known->lines);
    *known = fresh;
    return known;
}

/* The table is in no order. Among equals, this takes the line that a Java stack trace does. */
uint32_t jvm_method_line(const struct jvm_method *method, uint32_t bytecode_index)
{
    struct line_start best = {0};
    VECTOR_EACH(start, &method->lines) {
        if (start->bytecode_index == bytecode_index)
            return start->line;
        if (start->bytecode_index < bytecode_index && start->bytecode_index >= best.bytecode_index)
            best = *start;
    }
    return best.line;
}
