#include "trace/patch/layout.h"

#include "channel/patch_plan.h"

enum { LONGEST_EVICTION = 24 }; /* from its start to the island that it makes */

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
    else if (!detour.entry->omission)
        detour.entry->omission = OMISSION_LOOP;
    layout->detours.items[index] = detour;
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
    /* Backward, because a detour may depend on the first byte of the next. */
    for (size_t i = layout->detours.count; i--;)
        if (layout->detours.items[i].kind == DETOUR_PENDING)
            settle(layout, i);
}

void layout_deinit(struct layout *layout)
{
    vector_deinit(&layout->detours);
    map_deinit(&layout->by_start);
    map_deinit(&layout->loops);
}

enum { TRAMPOLINE_ALIGNMENT = 16 };

struct plan_writer {
    const struct layout *layout;
    struct trampolines trampolines;
    uint32_t *starts;  /* for each detour, the offset of its trampoline */
    uint32_t *resumes; /* for each that counts, the offset that follows the hook */
};

static struct destination destination_of(const struct plan_writer *writer, uint64_t address,
                                         const struct instruction *instruction)
{
    uint32_t entry = map_get(&writer->layout->loops, address);
    if (entry != MAP_ABSENT && writer->resumes[entry])
        return (struct destination){writer->resumes[entry], true};
    return (struct destination){instruction->target};
}

static void write_trampoline(struct plan_writer *writer, size_t index)
{
    const struct rewriter *rewriter = writer->layout->rewriter;
    const struct detour *detour = &writer->layout->detours.items[index];
    struct trampolines *out = &writer->trampolines;
    while (out->code.size % TRAMPOLINE_ALIGNMENT)
        buffer_integer(&out->code, 0, 1);
    writer->starts[index] = out->code.size;
    if (detour_counts(detour)) {
        rewriter->add_hook(out, detour->start);
        writer->resumes[index] = out->code.size;
    }
    struct instruction instruction;
    for (uint64_t at = detour->start; at < detour->end; at += instruction.size) {
        struct original original = layout_decode(writer->layout, at, &instruction);
        rewriter->add_moved(out, &original, destination_of(writer, at, &instruction));
    }
    rewriter->add_jump(out, (struct destination){detour->end});
}

static void add_edit(struct buffer *plan, const struct patch_edit *edit)
{
    buffer_bytes(plan, edit, sizeof *edit);
    ((struct patch_plan *)plan->bytes)->edit_count++;
}

static void write_edits_of(const struct plan_writer *writer, size_t index, struct buffer *plan)
{
    const struct rewriter *rewriter = writer->layout->rewriter;
    const struct detour *detour = &writer->layout->detours.items[index];
    struct patch_edit edit = {detour->start, {writer->starts[index]}, .room = detour->room};
    if (detour->kind == DETOUR_SHORT) {
        add_edit(plan, &(struct patch_edit){detour->island, {edit.trampoline}, PATCH_JUMP});
        edit.short_jump[0] = rewriter->short_byte;
        edit.short_jump[1] = rewriter->short_distance(detour->start, detour->island);
        edit.kind = PATCH_SHORT;
    } else if (detour->kind == DETOUR_OVERLAP) {
        edit.kind = PATCH_OVERLAP;
    }
    add_edit(plan, &edit);
}

/* An overlap is made from the bytes after it, so those must be final. */
static void write_edits(const struct plan_writer *writer, struct buffer *plan)
{
    const struct detour *detours = writer->layout->detours.items;
    for (size_t i = writer->layout->detours.count; i--;)
        if (detours[i].kind == DETOUR_JUMP || detours[i].kind == DETOUR_SHORT)
            write_edits_of(writer, i, plan);
    for (size_t i = writer->layout->detours.count; i--;)
        if (detours[i].kind == DETOUR_OVERLAP)
            write_edits_of(writer, i, plan);
}

static void write_spans(const struct code *code, struct buffer *plan)
{
    VECTOR_EACH(text, &code->text) {
        uint64_t size = text->end - text->start;
        struct patch_span span = {text->start, size, patch_checksum(text->bytes, size)};
        buffer_bytes(plan, &span, sizeof span);
    }
}

/* Adds the flags for failed edits, and the checksum. */
static void seal(struct buffer *plan)
{
    size_t edit_count = ((struct patch_plan *)plan->bytes)->edit_count;
    memset(buffer_extend(plan, edit_count), 0, edit_count);
    struct patch_plan *header = (struct patch_plan *)plan->bytes;
    header->checksum = patch_plan_checksum(header);
}

void patch_write_plan(const struct layout *layout, struct buffer *plan)
{
    const struct code *code = layout->survey->code;
    AUTO_FREE uint32_t *starts = xcalloc(layout->detours.count + 1, sizeof *starts);
    AUTO_FREE uint32_t *resumes = xcalloc(layout->detours.count + 1, sizeof *resumes);
    struct plan_writer writer = {layout, .starts = starts, .resumes = resumes};
    struct trampolines *out = &writer.trampolines;
    out->code.big_endian = code->arch->big_endian;
    buffer_integer(&out->code, 0, ARCH_WORD_SIZE);
    for (size_t i = 0; i < layout->detours.count; i++)
        if (layout->detours.items[i].kind != DETOUR_PENDING)
            write_trampoline(&writer, i);

    struct patch_plan header = {.span_count = code->text.count,
                                .fixup_count = out->fixups.count,
                                .trampoline_size = out->code.size};
    buffer_bytes(plan, &header, sizeof header);
    write_spans(code, plan);
    write_edits(&writer, plan);
    VECTOR_EACH(fixup, &out->fixups)
        buffer_bytes(plan, fixup, sizeof *fixup);
    buffer_bytes(plan, out->code.bytes, out->code.size);
    seal(plan);
    buffer_deinit(&out->code);
    vector_deinit(&out->fixups);
}
