#include "trace/patch/entries.h"

#include "base/search.h"

enum { LANDING_MARK_SIZE = 4 };

static const char prepared_section[] = "__patchable_function_entries";

struct finder {
    const struct survey *survey;
    const struct symbol_table *symbols;
    struct inference *inference;
};

enum entry_frame entries_frame_at(const struct code *code, struct inference *inference,
                                  uint64_t address)
{
    const struct row *fresh = code->arch->entry_row;
    struct row row;
    bool has_row = false;
    for (size_t i = 0; i < CODE_TABLES && !has_row; i++)
        has_row = cfi_table_find_row(code->tables[i], address, &row) == CFI_OK;
    if (!has_row && inference_row(inference, address, &row) != DECIDED)
        return FRAME_UNKNOWN;
    struct rule said = row_rule(&row, row.return_column);
    struct rule usual = row_rule(fresh, fresh->return_column);
    bool is_fresh = rule_equal(&row.cfa, &fresh->cfa) && rule_equal(&said, &usual);
    return is_fresh ? FRAME_FRESH : FRAME_OTHER;
}

static bool is_never_called(const struct code *code, uint64_t address)
{
    VECTOR_EACH(stubs, &code->stubs)
        if (range_holds(*stubs, address))
            return true;
    struct cursor bytes = code_cursor(code, address);
    return address == code->entry_point ||
           arch_signal_stub(code->arch, bytes.at, cursor_left(&bytes));
}

static bool leaps_between(const struct survey *survey, struct range from, struct range to)
{
    const struct leap *leaps;
    for (size_t i = survey_leaps_into(survey, to, &leaps); i--;)
        if (range_holds(from, leaps[i].from))
            return true;
    return false;
}

/* Tells a nameless split-off part from a function that only tail calls reach. A part has one owner,
 * which branches to it on a condition or by a table, or into whose body it comes back. */
static bool is_reached_as_part(const struct survey *survey, struct range range)
{
    const struct leap *leaps;
    struct range owner = {0};
    bool is_branched_to = false;
    /* A landing pad cannot be at offset 0, so a part that starts with one has a byte before it. */
    for (size_t i = survey_leaps_into(survey, (struct range){range.start, range.start + 2}, &leaps);
         i--;) {
        if (leaps[i].to != range.start && leaps[i].kind == LEAP_INDIRECT)
            return true;
        if (range_holds(range, leaps[i].from))
            continue;
        if (owner.end && !range_holds(owner, leaps[i].from))
            return false;
        owner = survey_region_at(survey, leaps[i].from)->range;
        is_branched_to |= leaps[i].kind != LEAP_ALWAYS;
    }
    return is_branched_to ||
           (owner.end && leaps_between(survey, range, (struct range){owner.start + 1, owner.end}));
}

static bool is_referred_to(const struct survey *survey, uint64_t address)
{
    const struct leap *leaps;
    return survey_has(survey, address, MARK_POINTED) ||
           survey_leaps_into(survey, (struct range){address, address + 1}, &leaps);
}

enum finding_of_entry { NO_ENTRY, SURE_ENTRY, UNSURE_ENTRY };

static enum finding_of_entry judge(const struct finder *finder, const struct region *region,
                                   uint64_t address)
{
    const struct survey *survey = finder->survey;
    const struct symbol *symbol = symbol_table_find(finder->symbols, address);
    bool is_named = symbol && symbol->start == address;
    bool is_typed = is_named && !(symbol->traits & SYMBOL_UNTYPED);
    if (is_never_called(survey->code, address) || (is_named && strstr(symbol->name, ".cold")))
        return NO_ENTRY;
    if (survey_has(survey, address, MARK_CALLED))
        return survey_has(survey, address, MARK_START) ? SURE_ENTRY : UNSURE_ENTRY;
    if (!is_typed && !survey_has(survey, address, MARK_POINTED) &&
        (address != region->range.start || is_reached_as_part(survey, region->range)))
        return NO_ENTRY;
    if (!is_named && (symbol || (region->kind != REGION_FDE && !is_referred_to(survey, address))))
        return NO_ENTRY;
    enum entry_frame frame = entries_frame_at(survey->code, finder->inference, address);
    if (frame == FRAME_OTHER || (frame == FRAME_UNKNOWN && !is_named))
        return NO_ENTRY;
    bool is_code = survey_has(survey, address, MARK_START) && (frame == FRAME_FRESH || is_typed);
    return is_code ? SURE_ENTRY : UNSURE_ENTRY;
}

static void consider(struct entries *entries, const struct finder *finder,
                     const struct region *region, uint64_t address)
{
    enum finding_of_entry finding = judge(finder, region, address);
    if (finding == NO_ENTRY)
        return;
    if (entries->list.count)
        vector_last(&entries->list)->end = MIN(vector_last(&entries->list)->end, address);
    vector_push(&entries->list,
                (struct entry){address, region->range.end,
                               finding == SURE_ENTRY ? OMISSION_NONE : OMISSION_UNSURE});
}

void entries_find(struct entries *entries, const struct survey *survey,
                  const struct symbol_table *symbols, struct inference *inference)
{
    const struct finder finder = {survey, symbols, inference};
    size_t next = 0;
    VECTOR_EACH(region, &survey->regions) {
        for (uint64_t at = region->range.start; at < region->range.end; at++) {
            if (!survey_has(survey, at, MARK_TARGET))
                continue;
            while (next < symbols->symbols.count && symbols->symbols.items[next].start < at)
                next++;
            bool is_named =
                next < symbols->symbols.count && symbols->symbols.items[next].start == at;
            if (at == region->range.start || is_named || survey_has(survey, at, MARK_CALLED))
                consider(entries, &finder, region, at);
        }
    }
}

bool entries_are_prepared(const struct elf_file *file)
{
    GElf_Shdr header;
    return elf_file_find_section(file, prepared_section, &header);
}

/* The room starts before the function, at it, or after its mark for indirect branches. */
static void choose(const struct entries *entries, uint64_t room, bool *is_chosen)
{
    const struct entry *list = entries->list.items;
    size_t next = count_at_most(list, entries->list.count, start, room);
    bool is_inside =
        next && room < MIN(list[next - 1].start + LANDING_MARK_SIZE + 1, list[next - 1].end);
    if (room)
        is_chosen[next - is_inside] = true;
}

void entries_keep_prepared(struct entries *entries, const struct elf_file *file)
{
    AUTO_FREE bool *is_chosen = xcalloc(entries->list.count + 1, sizeof *is_chosen);
    GElf_Shdr header;
    struct elf_bytes list = {0}, relocations = {0};
    elf_file_find_section(file, prepared_section, &header);
    elf_file_section(file, prepared_section, &list);
    elf_file_section(file, ".rela.dyn", &relocations);
    for (struct cursor rooms = elf_file_cursor(file, &list); cursor_left(&rooms);)
        choose(entries, cursor_u64(&rooms), is_chosen);
    for (struct cursor table = elf_file_cursor(file, &relocations); cursor_left(&table);) {
        uint64_t place = cursor_u64(&table), info = cursor_u64(&table), addend = cursor_u64(&table);
        if (place - header.sh_addr < header.sh_size && GELF_R_SYM(info) == STN_UNDEF)
            choose(entries, addend, is_chosen);
    }
    vector_keep_if(entry, &entries->list, is_chosen[entry - entries->list.items]);
}

bool entry_loops_by(const struct entry *entry, const struct entries *entries,
                    const struct survey *survey, const struct leap *leap)
{
    struct range own = {entry->start, entry->end};
    if (range_holds(own, leap->from))
        return true;
    size_t before = count_at_most(entries->list.items, entries->list.count, start, leap->from);
    bool is_from_part = !before || entries->list.items[before - 1].end <= leap->from;
    return is_from_part && leaps_between(survey, own, survey_region_at(survey, leap->from)->range);
}
