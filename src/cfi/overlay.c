/* The greedy approximation of the shortest common superstring: a sequence that lies inside another
 * takes no room, and the rest are chained, longest overlaps first. */
#include "cfi/overlay.h"

#include "base/hash.h"

#define NONE MAP_ABSENT

struct overlay_sequence {
    uint32_t start, length; /* in the overlay's values */
    uint32_t host;          /* the sequence that it lies inside, or NONE */
    uint32_t position;      /* in its host, and at last in the array */

    uint32_t next, overlap; /* what follows it in its chain, and by how much */
    bool has_previous;
    uint32_t other_end;  /* of its chain, if it is at one end */
    uint32_t same_start; /* another that is waiting with the same first values */
};

static uint64_t hash_on(uint64_t hash, uint32_t value)
{
    return hash_number((hash ^ hash >> 29) + value + 1);
}

static uint64_t hash_of(const uint32_t *values, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash_on(hash, values[i]);
    return hash;
}

static const uint32_t *values_of(const struct overlay *overlay,
                                 const struct overlay_sequence *sequence)
{
    return overlay->values.items + sequence->start;
}

static bool starts_with(const struct overlay *overlay, const struct overlay_sequence *sequence,
                        const uint32_t *values, size_t length)
{
    return memcmp(values_of(overlay, sequence), values, length * sizeof *values) == 0;
}

/* Two sequences with one hash only cost some sharing. */
static uint32_t find(const struct overlay *overlay, uint64_t hash, const uint32_t *values,
                     size_t length)
{
    uint32_t number = map_get(&overlay->by_hash, hash);
    if (number == NONE)
        return NONE;
    const struct overlay_sequence *found = &overlay->sequences.items[number];
    return found->length == length && starts_with(overlay, found, values, length) ? number : NONE;
}

uint32_t overlay_add(struct overlay *overlay, const uint32_t *values, size_t length)
{
    uint64_t hash = hash_of(values, length);
    uint32_t number = find(overlay, hash, values, length);
    if (number != NONE)
        return number;
    number = overlay->sequences.count;
    map_intern(&overlay->by_hash, hash, number);
    vector_push(&overlay->sequences, (struct overlay_sequence){overlay->values.count, length, NONE,
                                                               .next = NONE, .other_end = number});
    vector_reserve(&overlay->values, length);
    for (size_t i = 0; i < length; i++)
        vector_push(&overlay->values, values[i]);
    return number;
}

static void take_guests(struct overlay *overlay, uint32_t host)
{
    struct overlay_sequence *sequences = overlay->sequences.items;
    for (uint32_t position = 0; position < sequences[host].length; position++) {
        const uint32_t *values = values_of(overlay, &sequences[host]) + position;
        uint64_t hash = 0;
        for (size_t length = 1; position + length <= sequences[host].length; length++) {
            hash = hash_on(hash, values[length - 1]);
            uint32_t guest =
                length < sequences[host].length ? find(overlay, hash, values, length) : NONE;
            if (guest != NONE) {
                sequences[guest].host = host;
                sequences[guest].position = position;
            }
        }
    }
}

static bool can_overlap(const struct overlay_sequence *sequence, size_t overlap)
{
    return sequence->host == NONE && sequence->length > overlap;
}

/* Takes the first of those waiting that does not start the same chain. */
static void extend_chain(struct overlay *overlay, struct map *waiting, uint32_t last,
                         size_t overlap)
{
    struct overlay_sequence *sequences = overlay->sequences.items;
    const uint32_t *end = values_of(overlay, &sequences[last]) + sequences[last].length - overlap;
    uint64_t hash = hash_of(end, overlap);
    uint32_t first = sequences[last].other_end, top = map_get(waiting, hash);
    uint32_t next = top == first ? sequences[top].same_start : top;
    if (next == NONE || !starts_with(overlay, &sequences[next], end, overlap))
        return;
    if (next != top)
        sequences[top].same_start = sequences[next].same_start;
    else if (sequences[next].same_start != NONE)
        map_set(waiting, hash, sequences[next].same_start);
    else
        map_remove(waiting, hash);

    uint32_t new_last = sequences[next].other_end;
    sequences[last].next = next;
    sequences[last].overlap = overlap;
    sequences[next].has_previous = true;
    sequences[first].other_end = new_last;
    sequences[new_last].other_end = first;
}

static void join_chains(struct overlay *overlay, size_t overlap)
{
    struct overlay_sequence *sequences = overlay->sequences.items;
    AUTO(map_deinit) struct map waiting = {0}; /* the starts of chains, by their first values */
    for (uint32_t i = 0; i < overlay->sequences.count; i++) {
        if (!can_overlap(&sequences[i], overlap) || sequences[i].has_previous)
            continue;
        uint64_t hash = hash_of(values_of(overlay, &sequences[i]), overlap);
        sequences[i].same_start = map_get(&waiting, hash);
        map_set(&waiting, hash, i);
    }
    for (uint32_t i = 0; i < overlay->sequences.count; i++)
        if (can_overlap(&sequences[i], overlap) && sequences[i].next == NONE)
            extend_chain(overlay, &waiting, i, overlap);
}

static void lay_chain(struct overlay *overlay, uint32_t first)
{
    for (uint32_t number = first, overlap = 0; number != NONE;) {
        struct overlay_sequence *sequence = &overlay->sequences.items[number];
        sequence->position = overlay->array.count - overlap;
        for (size_t i = overlap; i < sequence->length; i++)
            vector_push(&overlay->array, values_of(overlay, sequence)[i]);
        overlap = sequence->overlap;
        number = sequence->next;
    }
}

void overlay_finish(struct overlay *overlay)
{
    const struct overlay_sequence *sequences = overlay->sequences.items;
    size_t longest = 0;
    for (uint32_t i = 0; i < overlay->sequences.count; i++) {
        longest = MAX(longest, sequences[i].length);
        if (sequences[i].host == NONE)
            take_guests(overlay, i);
    }
    for (size_t overlap = longest; overlap-- > 1;)
        join_chains(overlay, overlap);
    for (uint32_t i = 0; i < overlay->sequences.count; i++)
        if (sequences[i].host == NONE && !sequences[i].has_previous)
            lay_chain(overlay, i);
}

uint32_t overlay_position(const struct overlay *overlay, uint32_t number)
{
    uint32_t position = 0;
    for (; number != NONE; number = overlay->sequences.items[number].host)
        position += overlay->sequences.items[number].position;
    return position;
}

void overlay_deinit(struct overlay *overlay)
{
    vector_deinit(&overlay->array);
    vector_deinit(&overlay->values);
    vector_deinit(&overlay->sequences);
    map_deinit(&overlay->by_hash);
}
