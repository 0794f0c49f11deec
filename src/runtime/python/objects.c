#include "runtime/python/objects.h"

#include "base/hash.h"

enum { KIND_MASK = 7, IS_COMPACT = 1 << 3, IS_ASCII = 1 << 4 }; /* in a string's state */
enum { MOST_HASHED = 1024 };

/* A program that embeds the library may have had the loader copy a type into its own data. The
 * copy points to the same name. */
bool python_is_a(struct glimpse *glimpse, uint64_t object, enum python_type type)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    uint64_t expected = glimpse->load_bias + python_layout(glimpse)->types[type];
    uint64_t found = peek_u64(peek, object + at->object.type);
    if (found == expected)
        return true;
    uint64_t name = peek_u64(peek, found + at->type.name);
    return name && name == peek_u64(peek, expected + at->type.name);
}

bool python_has_type_flag(struct glimpse *glimpse, uint64_t object, enum python_type_flag flag)
{
    const struct python_offsets *at = python_offsets(glimpse);
    uint64_t type = peek_u64(glimpse->peek, object + at->object.type);
    return peek_u64(glimpse->peek, type + at->type.flags) & flag;
}

struct python_array python_string(struct glimpse *glimpse, uint64_t object)
{
    const struct python_offsets *at = python_offsets(glimpse);
    struct peek *peek = glimpse->peek;
    uint32_t state = peek_u32(peek, object + at->string.state) >> at->string.kind_shift;
    struct python_array string = {object + at->string.compact_data,
                                  peek_u64(peek, object + at->string.length), state & KIND_MASK};
    if (!(state & IS_COMPACT))
        string.address = peek_u64(peek, string.address);
    else if (state & IS_ASCII)
        string.address = object + at->string.ascii_data;
    bool has_width = string.width == 1 || string.width == 2 || string.width == 4;
    return has_width ? string : (struct python_array){0};
}

struct python_array python_bytes(struct glimpse *glimpse, uint64_t object)
{
    const struct python_offsets *at = python_offsets(glimpse);
    return (struct python_array){object + at->bytes.data,
                                 peek_u64(glimpse->peek, object + at->object.size), 1};
}

uint64_t python_array_hash(struct peek *peek, struct python_array array, uint64_t hash)
{
    uint64_t words[MOST_HASHED / sizeof(uint64_t) + 1];
    size_t size = MIN(array.count * array.width, MOST_HASHED), last = size / sizeof *words;
    words[last] = 0;
    peek_bytes(peek, array.address, words, size);
    hash = hash_mix(hash, array.count * 8 + array.width);
    for (size_t i = 0; i <= last; i++)
        hash = hash_mix(hash, words[i]);
    return hash;
}

/* Returns the size, which is at most 4. */
static size_t encode(uint32_t character, uint8_t *out)
{
    /* Python has these stand for the bytes of a file's name that are not UTF-8. */
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out = character;
        return 1;
    }
    size_t size = character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i; i--, character >>= 6)
        out[i] = 0x80 | (character & 0x3f);
    *out = 0xff00 >> size | character;
    return size;
}

bool python_string_copy(struct glimpse *glimpse, uint64_t object, char *out, size_t room)
{
    struct peek *peek = glimpse->peek;
    struct python_array string = python_string(glimpse, object);
    if (!string.width || !python_has_type_flag(glimpse, object, PYTHON_IS_STRING))
        return false;
    size_t size = 0;
    for (uint64_t i = 0; i < string.count && size + 4 < room; i++) {
        uint32_t character = 0;
        peek_bytes(peek, string.address + i * string.width, &character, string.width);
        if (character > 0x10ffff)
            return false;
        size += encode(character, (uint8_t *)out + size);
    }
    out[size] = '\0';
    return !peek->has_failed;
}
