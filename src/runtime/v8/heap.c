#include "runtime/v8/heap.h"

#include "base/macros.h"

enum { NO_TYPE = -2, MAP_TYPE = 12, ARRAY_LENGTH = 8, ARRAY_ELEMENTS = 16 };
enum { MOST_MOVES = 3, LARGEST_BYTE_ARRAY = 16 << 20, DEEPEST_STRING = 64 };

/* The bits of a string's type, and its fields. */
enum {
    STRING_FORM = 7,
    STRING_IS_ONE_BYTE = 8,
    STRING_IS_UNCACHED = 16,
    LAST_STRING_TYPE = 127,
};
enum string_form { FLAT = 0, JOINED = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24 };

static int32_t type_by_map(const struct v8_heap *heap, uint64_t map)
{
    uint64_t map_of_map = v8_is_object(map) ? v8_field(heap, map, 0) : 0;
    if (!v8_is_object(map_of_map) ||
        (uint16_t)v8_field_32(heap, map_of_map, MAP_TYPE) != heap->layout->types.map)
        return NO_TYPE;
    return (uint16_t)v8_field_32(heap, map, MAP_TYPE);
}

bool v8_is_map_of(const struct v8_heap *heap, uint64_t word, int32_t type)
{
    return type_by_map(heap, word) == type;
}

/* The collector leaves the new address of an object in place of its map. */
static uint64_t as_one_of(const struct v8_heap *heap, uint64_t word, int32_t first, int32_t last)
{
    for (int moves = 0; moves <= MOST_MOVES && v8_is_object(word); moves++) {
        uint64_t map = v8_field(heap, word, 0);
        if (v8_is_object(map)) {
            int32_t type = type_by_map(heap, map);
            return type >= first && type <= last ? word : 0;
        }
        word = map + 1;
    }
    return 0;
}

uint64_t v8_as(const struct v8_heap *heap, uint64_t word, int32_t type)
{
    return as_one_of(heap, word, type, type);
}

uint64_t v8_as_function(const struct v8_heap *heap, uint64_t word)
{
    return as_one_of(heap, word, heap->layout->types.function, heap->layout->types.last_function);
}

uint64_t v8_as_string(const struct v8_heap *heap, uint64_t word)
{
    return as_one_of(heap, word, 0, LAST_STRING_TYPE);
}

uint32_t v8_length(const struct v8_heap *heap, uint64_t array)
{
    uint64_t length = v8_field(heap, array, ARRAY_LENGTH);
    return v8_is_integer(length) ? MAX(v8_integer(length), 0) : 0;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint32_t index)
{
    if (index >= v8_length(heap, array))
        return 0;
    return v8_field(heap, array, ARRAY_ELEMENTS + (uint64_t)index * ARCH_WORD_SIZE);
}

/* A long run of bytes would take many reads by blocks, and push all other blocks out. */
static bool read_run(const struct v8_heap *heap, uint64_t address, void *out, size_t size)
{
    const struct peek_source *source = &heap->peek->source;
    return (size > (size_t)4 * PEEK_BLOCK_SIZE &&
            source->read(source->context, address, out, size) == size) ||
           peek_bytes(heap->peek, address, out, size);
}

bool v8_read_bytes(const struct v8_heap *heap, uint64_t word, struct buffer *out)
{
    uint64_t array = v8_as(heap, word, heap->layout->types.byte_array)
                         ?: v8_as(heap, word, heap->layout->types.trusted_byte_array);
    uint32_t size = v8_length(heap, array);
    out->size = 0;
    if (!array || size > LARGEST_BYTE_ARRAY)
        return false;
    if (!size || read_run(heap, array - 1 + ARRAY_ELEMENTS, buffer_extend(out, size), size))
        return true;
    out->size = 0;
    return false;
}

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
    return v8_field_32(heap, string, STRING_LENGTH);
}

/* Part of a string, and where it goes. */
struct piece {
    uint64_t from, count;
    uint16_t *out;
};

static bool read_flat(const struct v8_heap *heap, uint64_t address, int32_t type,
                      struct piece piece)
{
    if (!(type & STRING_IS_ONE_BYTE))
        return read_run(heap, address + 2 * piece.from, piece.out, 2 * piece.count);
    const uint8_t *bytes = (const uint8_t *)piece.out;
    if (!read_run(heap, address + piece.from, piece.out, piece.count))
        return false;
    for (size_t i = piece.count; i--;)
        piece.out[i] = bytes[i];
    return true;
}

static bool read_piece(const struct v8_heap *heap, uint64_t word, struct piece piece, int depth)
{
    uint64_t string = v8_as_string(heap, word);
    if (!piece.count)
        return true;
    if (!string || depth > DEEPEST_STRING ||
        piece.from + piece.count > v8_string_length(heap, string))
        return false;
    int32_t type = type_by_map(heap, v8_field(heap, string, 0));
    if ((type & STRING_FORM) == FLAT)
        return read_flat(heap, string - 1 + STRING_FIRST, type, piece);
    uint64_t first = v8_field(heap, string, STRING_FIRST);
    uint64_t second = v8_field(heap, string, STRING_SECOND);
    switch (type & STRING_FORM) {
    case EXTERNAL:
        return !(type & STRING_IS_UNCACHED) && read_flat(heap, second, type, piece);
    case THIN:
        return read_piece(heap, first, piece, depth + 1);
    case SLICED:
        piece.from += second >> 32;
        return read_piece(heap, first, piece, depth + 1);
    case JOINED:
        break;
    default:
        return false;
    }
    uint64_t middle = v8_string_length(heap, v8_as_string(heap, first));
    uint64_t early = MIN(piece.count, middle - MIN(middle, piece.from));
    struct piece late = {MAX(piece.from, middle) - middle, piece.count - early, piece.out + early};
    piece.count = early;
    return read_piece(heap, first, piece, depth + 1) && read_piece(heap, second, late, depth + 1);
}

bool v8_read_units(const struct v8_heap *heap, uint64_t string, uint16_t *out, uint32_t count)
{
    return read_piece(heap, string, (struct piece){0, count, out}, 0);
}

static bool is_surrogate(uint32_t unit, uint32_t first)
{
    return unit - first < 0x400;
}

void v8_encode_text(const uint16_t *units, size_t count, char out[RUNTIME_TEXT_SIZE])
{
    enum { HIGH = 0xd800, LOW = 0xdc00, REPLACEMENT = 0xfffd, LONGEST = 4 };
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t size = 0;
    for (size_t i = 0; i < count && size + LONGEST < RUNTIME_TEXT_SIZE; i++) {
        uint32_t point = units[i];
        if (is_surrogate(point, HIGH) && i + 1 < count && is_surrogate(units[i + 1], LOW))
            point = 0x10000 + ((point - HIGH) << 10) + (units[++i] - LOW);
        else if (!point || is_surrogate(point, HIGH) || is_surrogate(point, LOW))
            point = REPLACEMENT;
        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        out[size++] = (char)(leads[more] | point >> 6 * more);
        while (more--)
            out[size++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    out[size] = '\0';
}

bool v8_read_text(const struct v8_heap *heap, uint64_t word, char out[RUNTIME_TEXT_SIZE])
{
    uint16_t units[RUNTIME_TEXT_SIZE];
    uint64_t string = v8_as_string(heap, word);
    uint32_t count = v8_string_length(heap, string);
    count = MIN(count, RUNTIME_TEXT_SIZE);
    bool is_read = v8_read_units(heap, string, units, count);
    v8_encode_text(units, is_read ? count : 0, out);
    return is_read;
}
