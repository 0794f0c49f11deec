#include "runtime/v8/code.h"

enum { STREAM_CODE = 8, CODE_STREAM = 32, CODE_START = 40, CODE_KIND = 15, BUILTIN_KIND = 2 };
enum { HEADER_ALIGNMENT = 16, LARGEST_HEADER = 128, LARGEST_CODE = 2 << 20 };
enum { BARREN_PAGE_SIZE = 4096, MOST_HINTS = 1 << 17 };

static enum v8_tier tier_of(const struct v8_layout *layout, int32_t kind)
{
    int32_t above = kind - layout->baseline_kind;
    if (above >= 0 && above <= V8_TURBOFAN - V8_BASELINE)
        return V8_BASELINE + above;
    return kind == BUILTIN_KIND ? V8_BUILTIN : V8_OTHER;
}

static bool read_header(const struct v8_heap *heap, uint64_t header, struct v8_code *code)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t object = header + 1, start = header + layout->code_instructions;
    if (!v8_is_map_of(heap, v8_field(heap, object, 0), layout->types.stream))
        return false;
    if (layout->version.has_code_with_stream) {
        object = v8_as(heap, v8_field(heap, object, STREAM_CODE), layout->types.code);
        start = v8_field(heap, object, CODE_START);
        if (v8_field(heap, object, CODE_STREAM) != header + 1 || start - header > LARGEST_HEADER)
            return false;
    }
    uint32_t flags = v8_field_32(heap, object, layout->version.code_flags);
    *code = (struct v8_code){tier_of(layout, (int32_t)(flags & CODE_KIND)), object, start,
                             v8_field_32(heap, object, layout->version.code_size)};
    return true;
}

/* Returns the header's address, or else the lowest one that was tried. */
static uint64_t search(const struct v8_code_finder *finder, const struct v8_heap *heap,
                       uint64_t address, bool insists, struct v8_code *code)
{
    uint64_t at = address - address % HEADER_ALIGNMENT;
    for (uint64_t page = 0, word; address - at < LARGEST_CODE; at -= HEADER_ALIGNMENT) {
        if (!insists && page != at / BARREN_PAGE_SIZE &&
            map_get(&finder->barren, page = at / BARREN_PAGE_SIZE) != MAP_ABSENT)
            break;
        if (!peek_bytes(heap->peek, at, &word, sizeof word))
            break;
        if (v8_is_object(word) && read_header(heap, at, code))
            return at;
    }
    return at + HEADER_ALIGNMENT;
}

static bool holds(const struct v8_code *code, uint64_t address)
{
    return address - code->start < code->size;
}

bool v8_code_find(struct v8_code_finder *finder, const struct v8_heap *heap, uint64_t address,
                  bool insists, struct v8_code *code)
{
    uint32_t distance = map_get(&finder->distances, address);
    if (distance != MAP_ABSENT && read_header(heap, address - distance, code) &&
        holds(code, address))
        return true;
    if (finder->distances.count + finder->barren.count > MOST_HINTS)
        v8_code_finder_deinit(finder);
    *code = (struct v8_code){0};
    uint64_t lowest = search(finder, heap, address, insists, code);
    /* Where V8 keeps code objects at all, a gap is soon filled. */
    for (uint64_t at = lowest; at <= address; at = (at | (BARREN_PAGE_SIZE - 1)) + 1) {
        if (code->object)
            map_remove(&finder->barren, at / BARREN_PAGE_SIZE);
        else
            map_set(&finder->barren, at / BARREN_PAGE_SIZE, 0);
    }
    if (holds(code, address))
        map_set(&finder->distances, address, address - lowest);
    return holds(code, address);
}

void v8_code_finder_deinit(struct v8_code_finder *finder)
{
    map_deinit(&finder->distances);
    map_deinit(&finder->barren);
}
