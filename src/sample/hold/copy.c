#include "sample/hold/copy.h"

static size_t size_of(const struct range *range)
{
    return range->end - range->start;
}

static const struct range *find_mapping(struct hold_mappings *mappings, pid_t tid, uint64_t address,
                                        bool may_ask)
{
    for (const struct range *known = mappings->all; known < mappings->all + HOLD_SPANS; known++)
        if (known->start <= address && address < known->end)
            return known;
    if (!may_ask)
        return NULL;
    struct range *found = &mappings->all[mappings->next++ % HOLD_SPANS];
    *found = proc_mapping_from(tid, address);
    return found;
}

void hold_copy_lay_out(struct hold_copy *copy, const struct memory_span *spans, size_t count,
                       pid_t tid, struct hold_mappings *mappings, bool may_ask)
{
    size_t room = HOLD_LARGEST_COPY;
    copy->count = 0;
    for (const struct memory_span *span = spans; span < spans + count; span++) {
        const struct range *mapping = find_mapping(mappings, tid, span->anchor, may_ask);
        if (!mapping) {
            copy->count = 0;
            return;
        }
        uint64_t start = MAX(span->start, mapping->start);
        uint64_t end = MIN(MIN(span->end, mapping->end), start + room);
        const struct range *first = copy->pieces;
        if (start >= end || (copy->count && first->start <= span->anchor && end <= first->end))
            continue;
        copy->pieces[copy->count++] = (struct range){start, end};
        room -= end - start;
    }
}

uint64_t hold_copy_stack_end(const struct hold_copy *copy, struct hold_mappings *mappings)
{
    const struct range *mapping = find_mapping(mappings, 0, copy->pieces[0].start, false);
    return mapping ? mapping->end : copy->pieces[0].end;
}

size_t hold_copy_size(const struct hold_copy *copy)
{
    size_t size = 0;
    for (size_t i = 0; i < copy->count; i++)
        size += size_of(&copy->pieces[i]);
    return size;
}

void hold_copy_read(struct hold_copy *copy, pid_t tid)
{
    uint8_t *at = copy->bytes;
    for (struct range *piece = copy->pieces; piece < copy->pieces + copy->count; piece++) {
        piece->end = piece->start + proc_read_memory(tid, piece->start, at, size_of(piece));
        at += size_of(piece);
    }
}

static bool move_to_piece(struct memory *memory, uint64_t address, size_t size)
{
    const struct hold_copy *copy = memory->context;
    const uint8_t *at = copy->bytes;
    for (size_t i = 0; i < copy->count; at += size_of(&copy->pieces[i++])) {
        struct memory window = {copy->pieces[i].start, size_of(&copy->pieces[i]), at, move_to_piece,
                                memory->context};
        if (memory_in_window(&window, address, size)) {
            *memory = window;
            return true;
        }
    }
    return false;
}

struct memory hold_copy_memory(const struct hold_copy *copy)
{
    return (struct memory){copy->pieces[0].start, size_of(copy->pieces), copy->bytes, move_to_piece,
                           (void *)copy};
}
