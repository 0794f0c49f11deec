#include "trace/patch/layout.h"

enum {
    LONGEST_EVICTION = 24, /* from its start to the island that it makes */
    LONGEST_LEAD = 24,     /* of the instructions that move only to make room for a later one */
    LONGEST_INSTRUCTION = 15,
};

struct original layout_decode(const struct layout *layout, uint64_t address,
                              struct instruction *instruction)
{
    const struct code *code = layout->survey->code;
    const struct code_bytes *text = code_text_at(code, address);
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    code_decode(code, text, address, instruction, effects);
    return (struct original){text->bytes + (address - text->start), instruction->size, address};
}

static bool none_has(const struct layout *layout, uint64_t start, uint64_t end, unsigned marks)
{
    for (uint64_t at = start; at < end; at++)
        if (survey_has(layout->survey, at, marks))
            return false;
    return true;
}

static bool is_spare(const struct layout *layout, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at++)
        if (!survey_has(layout->survey, at, MARK_SPARE))
            return false;
    return none_has(layout, start, end, MARK_TAKEN);
}

static void take(struct layout *layout, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at++)
        survey_mark(layout->survey, at, MARK_TAKEN);
}

/* The end of the instructions that must move to free `room` bytes, or 0 if they cannot. An
 * eviction is never needed at one particular place, so it moves only what moves freely. */
static uint64_t measure(const struct layout *layout, uint64_t start, unsigned room,
                        bool is_eviction)
{
    uint64_t end = start, needed = start + room;
    if (!none_has(layout, start, needed, MARK_TAKEN) ||
        !none_has(layout, start + 1, needed, MARK_TARGET))
        return 0;
    for (bool continues = true; continues && end < needed;) {
        if (!survey_has(layout->survey, end, is_eviction ? MARK_PLAIN : MARK_START))
            return 0;
        struct instruction instruction;
        struct original original = layout_decode(layout, end, &instruction);
        enum mobility mobility = layout->rewriter->mobility(&original);
        enum mobility least = is_eviction    ? MOBILITY_FREE
                              : end == start ? MOBILITY_POOR
                                             : MOBILITY_CALL;
        if (instruction.control == CONTROL_INVALID || mobility < least)
            return 0;
        end += instruction.size;
        continues = instruction_continues(&instruction);
    }
    return is_spare(layout, end, needed) ? end : 0;
}

static void add_detour(struct layout *layout, struct detour detour)
{
    take(layout, detour.start, MAX(detour.end, detour.start + detour.room));
    map_set(&layout->by_start, detour.start, layout->detours.count);
    vector_push(&layout->detours, detour);
}

/* Adds a detour with as much room as there is, up to that for a jump. */
static bool claim(struct layout *layout, uint64_t start, struct entry *entry)
{
    const struct rewriter *rewriter = layout->rewriter;
    const unsigned rooms[] = {rewriter->jump_size, rewriter->short_jump_size, 1};
    for (size_t i = 0; i < COUNT_OF(rooms) && rooms[i]; i++) {
        uint64_t end = measure(layout, start, rooms[i], false);
        if (!end)
            continue;
        add_detour(layout, (struct detour){start, end, .entry = entry, .room = rooms[i],
                                           .kind = i ? DETOUR_PENDING : DETOUR_JUMP});
        return true;
    }
    return false;
}

static void claim_loops(struct layout *layout, const struct entries *entries, uint32_t index)
{
    struct entry *entry = layout->detours.items[index].entry;
    const struct leap *leaps;
    struct range first_byte = {entry->start, entry->start + 1};
    for (size_t i = survey_leaps_into(layout->survey, first_byte, &leaps); i--;) {
        const struct leap *leap = &leaps[i];
        if (!entry_loops_by(entry, entries, layout->survey, leap))
            continue;
        map_set(&layout->loops, leap->from, index);
        if (leap->kind == LEAP_INDIRECT || !(survey_has(layout->survey, leap->from, MARK_TAKEN) ||
                                             claim(layout, leap->from, entry)))
            entry->omission = OMISSION_LOOP;
    }
}

static bool take_padding(struct layout *layout, uint64_t island)
{
    uint64_t end = island + layout->rewriter->jump_size;
    if (!is_spare(layout, island, end))
        return false;
    take(layout, island, end);
    return true;
}

/* Frees an island by a detour of its own, for the instructions there and before it. */
static bool evict(struct layout *layout, uint64_t island)
{
    unsigned jump_size = layout->rewriter->jump_size;
    for (unsigned lead = jump_size; lead <= LONGEST_EVICTION; lead++) {
        uint64_t start = island - lead, end = measure(layout, start, lead + jump_size, true);
        if (end) {
            add_detour(layout, (struct detour){start, end, .room = lead + jump_size});
            return true;
        }
    }
    return false;
}

/* Returns an island that a short jump reaches, or 0. */
static uint64_t find_island(struct layout *layout, uint64_t from)
{
    unsigned reach = layout->rewriter->short_reach;
    for (uint64_t island = from - MIN(from, reach); island <= from + reach; island++)
        if (take_padding(layout, island))
            return island;
    for (uint64_t island = from - MIN(from, reach); island <= from + reach; island++)
        if (evict(layout, island))
            return island;
    return 0;
}

/* With room for only the first byte of a short jump, the next byte dictates the island. */
static uint64_t find_dictated_island(struct layout *layout, uint64_t from)
{
    const struct rewriter *rewriter = layout->rewriter;
    uint32_t next = map_get(&layout->by_start, from + 1);
    struct cursor bytes = code_cursor(layout->survey->code, from + 1);
    uint8_t distance = cursor_u8(&bytes);
    if (next == MAP_ABSENT && survey_has(layout->survey, from + 1, MARK_TAKEN))
        return 0;
    if (next != MAP_ABSENT) {
        enum detour_kind kind = layout->detours.items[next].kind;
        if (kind != DETOUR_JUMP && kind != DETOUR_SHORT)
            return 0;
        distance = kind == DETOUR_JUMP ? rewriter->jump_byte : rewriter->short_byte;
    }
    take(layout, from + 1, from + 2);
    uint64_t island = rewriter->short_target(from, distance);
    return !bytes.failed && (take_padding(layout, island) || evict(layout, island)) ? island : 0;
}

static void settle(struct layout *layout, uint32_t index)
{
    struct detour detour = layout->detours.items[index];
    detour.island = detour.room < layout->rewriter->short_jump_size
                        ? find_dictated_island(layout, detour.start)
                        : find_island(layout, detour.start);
    /* Only the running program shows whether an overlap works. An entry can afford to fail. */
    if (detour.island)
        detour.kind = DETOUR_SHORT;
    else if (detour_counts(&detour))
        detour.kind = DETOUR_OVERLAP;
    else if (detour.entry && !detour.entry->omission)
        detour.entry->omission = OMISSION_LOOP;
    layout->detours.items[index] = detour;
}

/* Backward, because a detour may depend on the first byte of the next. */
static void settle_from(struct layout *layout, size_t first)
{
    for (size_t i = layout->detours.count; i-- > first;)
        if (layout->detours.items[i].kind == DETOUR_PENDING)
            settle(layout, i);
}

void layout_init(struct layout *layout, struct survey *survey, struct entries *entries)
{
    *layout = (struct layout){survey, rewriter_for(survey->code->arch)};
    VECTOR_EACH(entry, &entries->list)
        if (!entry->omission && !claim(layout, entry->start, entry))
            entry->omission =
                measure(layout, entry->start, 1, false) ? OMISSION_NO_ROOM : OMISSION_IMMOVABLE;
    for (size_t i = 0, count = layout->detours.count; i < count; i++)
        claim_loops(layout, entries, i);
    settle_from(layout, 0);
}

/* The detour that has the instruction at an address, or NULL. */
static struct detour *detour_at(const struct layout *layout, uint64_t address)
{
    for (uint64_t at = address; survey_has(layout->survey, at, MARK_TAKEN); at--) {
        uint32_t index = map_get(&layout->by_start, at);
        if (index != MAP_ABSENT)
            return address < layout->detours.items[index].end ? &layout->detours.items[index]
                                                              : NULL;
    }
    return NULL;
}

bool layout_moves(const struct layout *layout, uint64_t address)
{
    const struct detour *detour = detour_at(layout, address);
    return detour && detour->kind != DETOUR_PENDING;
}

/* The instruction that alone leads to the one at an address, if it moves freely; or else 0. */
static uint64_t movable_before(const struct layout *layout, uint64_t address)
{
    uint64_t at = address - 1;
    while (address - at < LONGEST_INSTRUCTION && !survey_has(layout->survey, at, MARK_START))
        at--;
    if (survey_has(layout->survey, address, MARK_TARGET) ||
        !survey_has(layout->survey, at, MARK_START))
        return 0;
    struct instruction instruction;
    struct original original = layout_decode(layout, at, &instruction);
    bool leads_on = at + instruction.size == address && instruction_continues(&instruction);
    return leads_on && layout->rewriter->mobility(&original) == MOBILITY_FREE ? at : 0;
}

/* Lets a detour that ends a little before the instruction go on past it, which takes no room. */
static bool extend_to(struct layout *layout, uint64_t address, uint64_t end)
{
    for (uint64_t at = address;
         (at = movable_before(layout, at)) && address - at <= LONGEST_LEAD;) {
        struct detour *detour = detour_at(layout, at);
        if (!detour)
            continue;
        if (detour->kind == DETOUR_PENDING || !none_has(layout, detour->end, end, MARK_TAKEN))
            return false;
        take(layout, detour->end, end);
        detour->end = end;
        return true;
    }
    return false;
}

/* An exit is often shorter than a jump, so its detour may have to start earlier. */
static void claim_around(struct layout *layout, uint64_t address, unsigned room)
{
    uint64_t own_end = measure(layout, address, 1, false);
    if (!own_end || (!layout_is_one_for_one(layout) && extend_to(layout, address, own_end)))
        return;
    for (uint64_t start = address;
         start && address - start <= LONGEST_LEAD && none_has(layout, start, own_end, MARK_TAKEN);
         start = movable_before(layout, start)) {
        uint64_t end = measure(layout, start, room, false);
        if (!end)
            continue;
        bool fits_jump = room == layout->rewriter->jump_size;
        add_detour(layout, (struct detour){start, MAX(end, own_end), .room = room,
                                           .kind = fits_jump ? DETOUR_JUMP : DETOUR_PENDING});
        return;
    }
}

void layout_add_hooks(struct layout *layout, const struct hook_place *places, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t address = places[i].address;
        map_set(&layout->needs, address, map_intern(&layout->needs, address, 0) | places[i].needs);
    }
    size_t first = layout->detours.count;
    const unsigned rooms[] = {layout->rewriter->jump_size, layout->rewriter->short_jump_size, 1};
    for (size_t size = 0; size < COUNT_OF(rooms) && rooms[size]; size++)
        for (size_t i = 0; i < count; i++)
            claim_around(layout, places[i].address, rooms[size]);
    settle_from(layout, first);
}

void layout_deinit(struct layout *layout)
{
    vector_deinit(&layout->detours);
    map_deinit(&layout->by_start);
    map_deinit(&layout->loops);
    map_deinit(&layout->needs);
}
