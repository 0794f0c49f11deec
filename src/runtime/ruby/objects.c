#include "runtime/ruby/objects.h"

#include "runtime/ruby/layout.h"

enum {
    LOWEST_OBJECT = 4096,

    STRING_IS_APART = 1 << 13,
    STRING_SIZE = 16,
    STRING_BYTES = 24,
    FIXED_STRING_BYTES = 16,
    FIXED_STRING_SIZE_SHIFT = 14,
    FIXED_STRING_SIZE_MASK = 0x1f,

    ARRAY_IS_EMBEDDED = 1 << 13,
    ARRAY_COUNT_SHIFT = 15,
    ARRAY_COUNT_MASK = 0x7f,
    FIXED_ARRAY_COUNT_MASK = 3,
    ARRAY_EMBEDDED_ENTRIES = 16,
    ARRAY_COUNT = 16,
    ARRAY_ENTRIES = 32,

    SYMBOLS_NAMES = 16, /* in rb_symbols_t, which starts with the number of IDs */
    SYMBOLS_REACH = 32 << 10,
    MOST_IDS = 1 << 28,
    ID_SERIAL_SHIFT = 4,
    IDS_PER_ARRAY = 512,
};

unsigned ruby_type_of(struct peek *peek, uint64_t value)
{
    bool is_object = value >= LOWEST_OBJECT && value % ARCH_WORD_SIZE == 0;
    return is_object ? peek_u64(peek, value) & RB_TYPE_MASK : 0;
}

struct remote_text ruby_string(const struct glimpse *glimpse, uint64_t string)
{
    struct peek *peek = glimpse->peek;
    if (ruby_type_of(peek, string) != RB_T_STRING)
        return (struct remote_text){0};
    uint64_t flags = peek_u64(peek, string), size = peek_u64(peek, string + STRING_SIZE);
    if (flags & STRING_IS_APART)
        return (struct remote_text){peek_u64(peek, string + STRING_BYTES), size};
    if (!ruby_version_of(glimpse)->has_fixed_slots)
        return (struct remote_text){string + STRING_BYTES, size};
    return (struct remote_text){string + FIXED_STRING_BYTES,
                                flags >> FIXED_STRING_SIZE_SHIFT & FIXED_STRING_SIZE_MASK};
}

uint64_t ruby_array_entry(const struct glimpse *glimpse, uint64_t array, uint64_t index)
{
    struct peek *peek = glimpse->peek;
    if (ruby_type_of(peek, array) != RB_T_ARRAY)
        return 0;
    uint64_t flags = peek_u64(peek, array), entries = array + ARRAY_EMBEDDED_ENTRIES;
    uint64_t count =
        flags >> ARRAY_COUNT_SHIFT &
        (ruby_version_of(glimpse)->has_fixed_slots ? FIXED_ARRAY_COUNT_MASK : ARRAY_COUNT_MASK);
    if (!(flags & ARRAY_IS_EMBEDDED)) {
        count = peek_u64(peek, array + ARRAY_COUNT);
        entries = peek_u64(peek, array + ARRAY_ENTRIES);
    }
    return index < count ? peek_u64(peek, entries + index * ARCH_WORD_SIZE) : 0;
}

/* Each of the inner arrays has a string and a symbol for each ID. */
struct remote_text ruby_id_name(const struct glimpse *glimpse, uint64_t id_names, uint64_t id)
{
    uint64_t serial = id > ruby_version_of(glimpse)->last_operator ? id >> ID_SERIAL_SHIFT : id;
    uint64_t names = ruby_array_entry(glimpse, id_names, serial / IDS_PER_ARRAY);
    return ruby_string(glimpse, ruby_array_entry(glimpse, names, serial % IDS_PER_ARRAY * 2));
}

/* An operator's ID is its character. */
static uint64_t id_names_at(const struct glimpse *glimpse, uint64_t symbols)
{
    struct peek *peek = glimpse->peek;
    uint64_t count = peek_u64(peek, symbols), names = peek_u64(peek, symbols + SYMBOLS_NAMES);
    bool is_it = count > ruby_version_of(glimpse)->last_operator && count < MOST_IDS &&
                 remote_text_equals(peek, ruby_id_name(glimpse, names, '+'), "+");
    peek->has_failed = false;
    return is_it ? names : 0;
}

/* Its variable is not exported, but Ruby has only a few kilobytes of such data. */
uint64_t ruby_find_id_names(const struct glimpse *glimpse)
{
    const struct ruby_layout *layout = glimpse->layout;
    uint64_t middle = glimpse->load_bias + layout->some_variable, names = 0;
    for (uint64_t far = 0; far < SYMBOLS_REACH && !names && !glimpse->peek->has_failed;
         far += ARCH_WORD_SIZE)
        names = id_names_at(glimpse, middle + far) ?: id_names_at(glimpse, middle - far);
    return names;
}
