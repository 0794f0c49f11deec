#include "trace/patch/survey.h"

#include "base/search.h"
#include "base/sort.h"
#include "infer/landing_pads.h"

enum {
    MAX_CASES = 1 << 16,
    MAX_LABEL_CASES = 1024,
    MAX_LABELS = 16, /* of one region, as what its tables may count from */
};

/* Data that a region refers to, which may be a table of distances from `base`. */
struct table {
    uint64_t address, base;
    struct range user;
};

struct surveyor {
    struct survey *survey;
    VECTOR(struct table) tables;
    VECTOR(uint64_t) labels; /* of the region in hand: the addresses in it that it takes */
    struct range range;      /* of that region */
    bool is_plain;
};

static void add_leap(struct survey *survey, struct leap leap)
{
    survey_mark(survey, leap.to, MARK_TARGET);
    vector_push(&survey->leaps, leap);
}

static void note_control(struct surveyor *surveyor, uint64_t at,
                         const struct instruction *instruction)
{
    struct survey *survey = surveyor->survey;
    uint64_t target = instruction->target;
    if (instruction->control == CONTROL_CALL)
        survey_mark(survey, at + instruction->size, MARK_TARGET);
    if (instruction_calls_directly(instruction))
        survey_mark(survey, target, MARK_TARGET | MARK_CALLED);
    else if (instruction_jumps_directly(instruction) && at < target && target < surveyor->range.end)
        survey_mark(survey, target, MARK_TARGET);
    else if (instruction_jumps_directly(instruction))
        add_leap(survey, (struct leap){target, at,
                                       instruction->condition ? LEAP_CONDITIONAL : LEAP_ALWAYS});
    else if (instruction->control == CONTROL_JUMP || instruction->control == CONTROL_INVALID)
        surveyor->is_plain = false;
}

static void note_address(struct surveyor *surveyor, const struct effect *effect)
{
    struct survey *survey = surveyor->survey;
    bool is_number =
        effect->base == REGISTER_NONE &&
        (effect->kind == EFFECT_LOAD || (effect->kind == EFFECT_SET && survey->code->is_fixed));
    if (effect->kind != EFFECT_ADDRESS && !is_number)
        return;
    uint64_t address = effect->offset;
    survey_mark(survey, address, MARK_TARGET | (effect->kind == EFFECT_LOAD ? 0 : MARK_POINTED));
    vector_push(&surveyor->tables, (struct table){address, address, surveyor->range});
    if (surveyor->range.start < address && address < surveyor->range.end) {
        surveyor->is_plain = false;
        if (surveyor->labels.count < MAX_LABELS)
            vector_push(&surveyor->labels, address);
    }
}

static void note_landing(void *context, const struct landing_site *site)
{
    struct surveyor *surveyor = context;
    add_leap(surveyor->survey, (struct leap){site->pad, surveyor->range.start, LEAP_INDIRECT});
    vector_push(&surveyor->survey->landing_pads, site->pad);
}

static void read_instructions(struct surveyor *surveyor)
{
    struct survey *survey = surveyor->survey;
    const struct code_bytes *text = code_text_at(survey->code, surveyor->range.start);
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    for (uint64_t at = surveyor->range.start; at < surveyor->range.end; at += instruction.size) {
        code_decode(survey->code, text, at, &instruction, effects);
        survey_mark(survey, at, MARK_START);
        surveyor->is_plain &= !instruction.is_odd;
        if (instruction.control != CONTROL_NEXT)
            note_control(surveyor, at, &instruction);
        if (instruction.effect_count)
            note_address(surveyor, &effects[0]);
    }
}

static void read_region(struct surveyor *surveyor, const struct region *region)
{
    struct survey *survey = surveyor->survey;
    size_t first_table = surveyor->tables.count;
    surveyor->range = region->range;
    surveyor->is_plain = region->kind == REGION_FDE;
    surveyor->labels.count = 0;
    read_instructions(surveyor);

    for (size_t i = first_table, end = surveyor->tables.count; i < end; i++)
        VECTOR_EACH(label, &surveyor->labels)
            vector_push(&surveyor->tables,
                        (struct table){surveyor->tables.items[i].address, *label, region->range});
    struct fde fde;
    if (region->kind == REGION_FDE && code_fde_at(survey->code, region->range.start, &fde)) {
        surveyor->is_plain &= !fde.cie.is_signal_frame;
        if (fde.lsda)
            landing_sites_read(survey->code, &fde, note_landing, surveyor);
    }
    for (uint64_t at = region->range.start; surveyor->is_plain && at < region->range.end; at++)
        if (survey_has(survey, at, MARK_START))
            survey_mark(survey, at, MARK_PLAIN);
}

/* Nothing says how long a table is: it is read for as long as it leads to instructions. A case that
 * cannot happen may point just past the function. From `limit` on the bytes probably belong to
 * something else, and only get the benefit of the doubt. */
static void read_table(struct survey *survey, const struct table *table, size_t entry_size,
                       uint64_t limit)
{
    struct cursor entries = code_cursor(survey->code, table->address);
    unsigned most = table->base == table->address ? MAX_CASES : MAX_LABEL_CASES;
    for (uint64_t at = table->address; most--; at += entry_size) {
        uint64_t target = table->base + cursor_signed(&entries, entry_size);
        if (target == table->user.end)
            continue;
        if (entries.failed || target == table->address || !survey_has(survey, target, MARK_START))
            return;
        if (at < limit && (target == table->user.start || !range_holds(table->user, target)))
            add_leap(survey, (struct leap){target, table->user.start, LEAP_INDIRECT});
        survey_mark(survey, target, MARK_TARGET | MARK_CASE);
    }
}

static void read_tables(struct surveyor *surveyor)
{
    vector_sort_by(&surveyor->tables, address);
    const struct table *tables = surveyor->tables.items;
    uint64_t limit = UINT64_MAX;
    for (size_t i = surveyor->tables.count; i--;) {
        read_table(surveyor->survey, &tables[i], sizeof(int32_t), limit);
        read_table(surveyor->survey, &tables[i], sizeof(int64_t), limit);
        if (i && tables[i - 1].address != tables[i].address)
            limit = tables[i].address;
    }
}

static void note_pointer(void *survey, uint64_t address)
{
    if (survey_has(survey, address, MARK_START))
        survey_mark(survey, address, MARK_TARGET | MARK_POINTED);
}

/* Packed relocations, and files that need none, keep their pointers in place. */
static void read_pointers(struct survey *survey, const struct elf_file *file)
{
    const struct code *code = survey->code;
    code->list_pointers(code->owner, note_pointer, survey);
    VECTOR_EACH(segment, &file->segments) {
        if (segment->p_type != PT_LOAD || !(code->is_fixed || segment->p_flags & PF_W))
            continue;
        struct cursor words = code_cursor(code, roundup(segment->p_vaddr, ARCH_WORD_SIZE));
        while (cursor_left(&words) >= ARCH_WORD_SIZE)
            note_pointer(survey, cursor_u64(&words));
    }
}

/* The start of the last instruction in a region. */
static uint64_t last_start(const struct survey *survey, struct range range)
{
    uint64_t at = range.end - 1;
    while (at > range.start && !survey_has(survey, at, MARK_START))
        at--;
    return at;
}

/* These two give the end of the padding at an address, which is the address itself if there is
 * none.
 */
static uint64_t filler_end(const struct code *code, const struct code_bytes *text, uint64_t address)
{
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    code_decode(code, text, address, &instruction, effects);
    return instruction.is_filler ? address + instruction.size : address;
}

/* The zeros that align the next section. */
static uint64_t gap_end(const struct code *code, uint64_t address)
{
    struct cursor bytes = code_cursor(code, address);
    for (uint64_t end = address; end < address + code->decoder->function_alignment; end++) {
        if (code_text_at(code, end))
            return end;
        if (cursor_u8(&bytes) || bytes.failed)
            break;
    }
    return address;
}

/* Marks the filler from the end of a region on, if nothing can run into it. */
static void mark_spare_after(struct survey *survey, const struct region *region, uint64_t limit)
{
    const struct code_bytes *text = code_text_at(survey->code, region->range.start);
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    uint64_t at = last_start(survey, region->range);
    code_decode(survey->code, text, at, &instruction, effects);
    if (instruction_continues(&instruction) || instruction.control == CONTROL_INVALID)
        return;
    for (at += instruction.size; at < limit;) {
        uint64_t end =
            at < text->end ? filler_end(survey->code, text, at) : gap_end(survey->code, at);
        if (end == at || end > limit)
            return;
        for (; at < end; at++) {
            if (survey_has(survey, at, MARK_TARGET))
                return;
            survey_mark(survey, at, MARK_SPARE);
        }
    }
}

static void mark_spare(struct survey *survey)
{
    VECTOR_EACH(symbol, &survey->code->symbols)
        survey_mark(survey, symbol->start, MARK_TARGET);
    VECTOR_EACH(region, &survey->regions)
        if (region->kind != REGION_DATA)
            mark_spare_after(survey, region,
                             region == vector_last(&survey->regions) ? survey->span.end
                                                                     : region[1].range.start);
}

static void list_regions(struct survey *survey)
{
    AUTO(regions_deinit) struct regions regions = {survey->code};
    VECTOR_EACH(text, &survey->code->text) {
        struct region region;
        for (uint64_t at = text->start; at < text->end && regions_find(&regions, at, &region);
             at = region.range.end)
            if (region.kind != REGION_PADDING)
                vector_push(&survey->regions, region);
    }
}

void survey_init(struct survey *survey, const struct elf_file *file, const struct code *code)
{
    struct range span = {code->text.items[0].start, vector_last(&code->text)->end};
    *survey = (struct survey){code, span, xcalloc(span.end - span.start, 1)};
    list_regions(survey);
    struct surveyor surveyor = {survey};
    VECTOR_EACH(region, &survey->regions) {
        survey_mark(survey, region->range.start, MARK_TARGET);
        if (region->kind != REGION_DATA)
            read_region(&surveyor, region);
    }
    read_tables(&surveyor);
    vector_deinit(&surveyor.tables);
    vector_deinit(&surveyor.labels);
    read_pointers(survey, file);
    mark_spare(survey);
    vector_sort_by(&survey->leaps, to);
}

void survey_deinit(struct survey *survey)
{
    free(survey->marks);
    vector_deinit(&survey->regions);
    vector_deinit(&survey->leaps);
    vector_deinit(&survey->landing_pads);
}

const struct region *survey_region_at(const struct survey *survey, uint64_t address)
{
    const struct region *regions = survey->regions.items;
    size_t count = count_at_most(regions, survey->regions.count, range.start, address);
    return count && address < regions[count - 1].range.end ? &regions[count - 1] : NULL;
}

size_t survey_leaps_into(const struct survey *survey, struct range range, const struct leap **first)
{
    const struct leap *leaps = survey->leaps.items;
    size_t count = survey->leaps.count;
    size_t before = range.start ? count_at_most(leaps, count, to, range.start - 1) : 0;
    *first = count ? leaps + before : NULL;
    return count_at_most(leaps, count, to, range.end - 1) - before;
}
