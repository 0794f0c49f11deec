#include "cfi/packed.h"

#include "base/cursor.h"
#include "base/macros.h"

const char *packed_status_text(enum packed_status status)
{
    static const char *const texts[] = {
        [PACKED_OK] = "is sound",
        [PACKED_NO_TABLE] = "lacks its magic number",
        [PACKED_NEWER] = "has a version that only a newer backstay can read",
        [PACKED_TRUNCATED] = "is truncated",
        [PACKED_BAD_CHECKSUM] = "is corrupt: its checksum is wrong",
        [PACKED_BAD_HEADER] = "is corrupt: its header makes no sense",
        [PACKED_UNKNOWN_MACHINE] = "is for a machine that backstay does not know",
    };
    return texts[status];
}

static bool read_shape(struct cursor *cursor, enum packed_array_name name,
                       struct packed_array *array)
{
    uint64_t count = cursor_uleb(cursor);
    array->count = count;
    for (unsigned i = 0; i < packed_field_count(name); i++) {
        unsigned bits = cursor_u8(cursor), fixed = packed_fixed_width(name, i);
        if (fixed && bits != fixed && !cursor->failed)
            return false;
        if (bits > PACKED_MAX_FIELD_BITS || array->record_bits + bits > PACKED_MAX_RECORD_BITS)
            return false;
        array->shifts[i] = array->record_bits;
        array->masks[i] = (UINT64_C(1) << bits) - 1;
        array->record_bits += bits;
    }
    return count < UINT32_MAX;
}

/* What lookups rely on without checking again. */
static bool is_consistent(const struct packed_table *table)
{
    const struct packed_array *pages = &table->arrays[PACKED_PAGES];
    if (table->end < table->start || table->unit_bits > 8 ||
        table->page_bits > PACKED_MAX_FIELD_BITS)
        return false;
    uint64_t last_page = (table->end - table->start) >> table->unit_bits >> table->page_bits;
    return pages->count >= 2 && pages->count - 2 == last_page &&
           table->arrays[PACKED_ENTRIES].record_bits && pages->record_bits;
}

uint16_t packed_table_machine(const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    cursor_take(&cursor, PACKED_MAGIC_SIZE + 1); /* and the version */
    return cursor_u16(&cursor);
}

static enum packed_status read_table(struct packed_table *table, const uint8_t *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    const uint8_t *magic = cursor_take(&cursor, PACKED_MAGIC_SIZE);
    if (!magic || memcmp(magic, PACKED_MAGIC, PACKED_MAGIC_SIZE) != 0)
        return PACKED_NO_TABLE;
    unsigned version = cursor_u8(&cursor);
    if (version > PACKED_VERSION)
        return PACKED_NEWER;
    uint16_t machine = cursor_u16(&cursor);
    table->unit_bits = cursor_u8(&cursor);
    table->page_bits = cursor_u8(&cursor);
    table->start = cursor_uleb(&cursor);
    table->end = table->start + cursor_uleb(&cursor);
    for (unsigned name = 0; name < PACKED_ARRAY_COUNT; name++)
        if (!read_shape(&cursor, name, &table->arrays[name]))
            return PACKED_BAD_HEADER;
    for (unsigned name = 0; name < PACKED_ARRAY_COUNT; name++) {
        struct packed_array *array = &table->arrays[name];
        array->bytes =
            cursor_take(&cursor, howmany((uint64_t)array->count * array->record_bits, 8));
    }
    size_t summed_size = cursor.at - bytes;
    uint64_t checksum = cursor_u64(&cursor);
    table->size = cursor.at - bytes;
    if (cursor.failed)
        return PACKED_TRUNCATED;
    if (checksum != packed_checksum(bytes, summed_size))
        return PACKED_BAD_CHECKSUM;
    if (!version || !is_consistent(table) || (table->arch && table->arch->elf_machine != machine))
        return PACKED_BAD_HEADER;
    return table->arch ? PACKED_OK : PACKED_UNKNOWN_MACHINE;
}

enum packed_status packed_table_open_for(struct packed_table *table, const struct arch *arch,
                                         const void *bytes, size_t size)
{
    *table = (struct packed_table){.arch = arch};
    enum packed_status status = read_table(table, bytes, size);
    if (status != PACKED_OK)
        *table = (struct packed_table){0};
    return status;
}

struct record {
    const struct packed_array *array;
    uint64_t bits;
};

static inline bool has(const struct packed_table *table, enum packed_array_name name,
                       uint64_t index)
{
    return index < table->arrays[name].count;
}

/* The caller has checked the index. */
static inline struct record record_at(const struct packed_table *table, enum packed_array_name name,
                                      uint64_t index)
{
    const struct packed_array *array = &table->arrays[name];
    uint64_t position = index * array->record_bits, word;
    memcpy(&word, array->bytes + position / 8, sizeof word);
    return (struct record){array, le64toh(word) >> position % 8};
}

static inline uint32_t field(struct record record, unsigned number)
{
    return (number ? record.bits >> record.array->shifts[number] : record.bits) &
           record.array->masks[number];
}

static inline uint32_t first_field(const struct packed_table *table, enum packed_array_name name,
                                   uint64_t index)
{
    return field(record_at(table, name, index), 0);
}

/* The end of the records in [low, high) whose first field is at most the key. The comparisons
 * cannot be predicted, so they select and do not branch. */
static inline uint32_t bisect(const struct packed_table *table, enum packed_array_name name,
                              uint32_t low, uint32_t high, uint32_t key)
{
    if (low >= high)
        return low;
    for (uint32_t count = high - low; count > 1; count -= count / 2)
        low = first_field(table, name, low + count / 2) <= key ? low + count / 2 : low;
    return low + (first_field(table, name, low) <= key);
}

static inline bool page_holds(const struct packed_table *table, uint32_t page, uint32_t entry)
{
    return first_field(table, PACKED_PAGES, page) <= entry &&
           entry < first_field(table, PACKED_PAGES, page + 1);
}

/* For an entry that is not in the page `near`, but most often next to it. */
static uint32_t page_of(const struct packed_table *table, uint32_t entry, uint32_t near)
{
    uint32_t page_count = table->arrays[PACKED_PAGES].count - 1;
    uint32_t next = entry < first_field(table, PACKED_PAGES, near) ? near - 1 : near + 1;
    if (next < page_count && page_holds(table, next, entry))
        return next;
    return bisect(table, PACKED_PAGES, 1, page_count, entry) - 1;
}

/* The last entry at or before an address. */
struct place {
    uint64_t position; /* of the address, in code units */
    uint32_t page, entry;
    uint32_t low, high; /* the entries of that page */
};

/* In code units from the table's start. */
static inline uint64_t entry_position(const struct packed_table *table, const struct place *place,
                                      uint32_t entry)
{
    bool is_in_page = entry - place->low < place->high - place->low;
    uint64_t page = LIKELY(is_in_page) ? place->page : page_of(table, entry, place->page);
    return page << table->page_bits | first_field(table, PACKED_ENTRIES, entry);
}

static inline bool find_place(const struct packed_table *table, uint64_t link_address,
                              struct place *place)
{
    if (link_address < table->start || link_address >= table->end)
        return false;
    place->position = (link_address - table->start) >> table->unit_bits;
    place->page = place->position >> table->page_bits;
    uint32_t low = place->low = first_field(table, PACKED_PAGES, place->page);
    uint32_t high = place->high = first_field(table, PACKED_PAGES, place->page + 1);
    if (!has(table, PACKED_ENTRIES, high - (high > 0)))
        return false;
    uint32_t offset = place->position - ((uint64_t)place->page << table->page_bits);
    place->entry = bisect(table, PACKED_ENTRIES, low, high, offset) - 1;
    /* The last entry only marks the end. */
    return has(table, PACKED_ENTRIES, (uint64_t)place->entry + 1);
}

static inline bool read_token(const struct packed_table *table, uint32_t entry,
                              struct record *token)
{
    uint32_t index = field(record_at(table, PACKED_ENTRIES, entry), 1);
    if (!has(table, PACKED_TOKENS, index))
        return false;
    *token = record_at(table, PACKED_TOKENS, index);
    return has(table, PACKED_RUNS, field(*token, 0));
}

static inline uint64_t address_at(const struct packed_table *table, uint64_t position)
{
    return table->start + (position << table->unit_bits);
}

/* Adds up the first rows of a run without a loop, whose end could not be predicted. */
static inline uint64_t run_length(uint64_t nibbles, unsigned count)
{
    const uint64_t low_nibbles = 0x0f0f0f0f0f0f0f0f, each_byte = 0x0101010101010101;
    nibbles &= (UINT64_C(1) << PACKED_LENGTH_BITS * count) - 1;
    uint64_t pairs = (nibbles & low_nibbles) + (nibbles >> PACKED_LENGTH_BITS & low_nibbles);
    return count + (pairs * each_byte >> 56);
}

bool packed_table_span(const struct packed_table *table, uint64_t link_address,
                       struct packed_span *span)
{
    struct place place;
    struct record token;
    if (!find_place(table, link_address, &place) || !read_token(table, place.entry, &token))
        return false;
    struct record run = record_at(table, PACKED_RUNS, field(token, 0));
    uint64_t count = field(run, 0), lengths = field(run, 1), steps = field(run, 2), passed = 0;
    if (count > PACKED_MAX_RUN || lengths + count > table->arrays[PACKED_LENGTHS].count ||
        steps + count > table->arrays[PACKED_STEPS].count)
        return false;
    uint64_t nibbles = record_at(table, PACKED_LENGTHS, lengths).bits;
    uint64_t start = entry_position(table, &place, place.entry), end;
    uint64_t body = start + run_length(nibbles, count);
    if (LIKELY(place.position >= body)) {
        passed = count;
        start = body;
        end = entry_position(table, &place, place.entry + 1);
        span->state = field(token, 1);
    } else {
        for (; (end = start + run_length(nibbles, 1)) <= place.position; start = end, passed++)
            nibbles >>= PACKED_LENGTH_BITS;
        if (passed >= count)
            return false;
        span->state = first_field(table, PACKED_STEPS, steps + passed);
    }
    span->start = address_at(table, start);
    span->end = address_at(table, end);
    span->starts_function = field(token, 2) & !passed;
    return span->start <= link_address && link_address < span->end;
}

static bool read_spelled_rule(const struct packed_table *table, uint32_t position,
                              struct rule *rule)
{
    const struct packed_array *spellings = &table->arrays[PACKED_SPELLINGS];
    struct cursor cursor = cursor_over(spellings->bytes, spellings->count, false);
    cursor_take(&cursor, position);
    rule->kind = cursor_u8(&cursor);
    if (rule->kind == RULE_SUM || rule->kind == RULE_LOAD) {
        rule->offset = cursor_sleb(&cursor);
        rule->addend = cursor_sleb(&cursor);
    } else if (rule->kind == RULE_EXPRESSION || rule->kind == RULE_LOAD_EXPRESSION) {
        rule->expression_size = cursor_uleb(&cursor);
        rule->expression = cursor_take(&cursor, rule->expression_size);
    } else if (rule->kind != RULE_UNDEFINED) {
        return false;
    }
    return !cursor.failed;
}

/* `offset` is that of the previous short rule. */
static inline bool read_rule(const struct packed_table *table, uint32_t index, int64_t *offset,
                             struct rule *rule)
{
    if (!has(table, PACKED_RULES, index))
        return false;
    uint64_t bits = record_at(table, PACKED_RULES, index).bits;
    uint32_t form = bits % (1 << PACKED_FORM_BITS);
    bits >>= PACKED_FORM_BITS;
    uint32_t operand = bits >> 16 & table->arrays[PACKED_RULES].masks[3];
    *rule = (struct rule){
        .kind = form == PACKED_SUM ? RULE_SUM : RULE_LOAD, .column = bits, .base = (bits >> 8) - 1};
    if (!LIKELY(form < PACKED_SPELLED))
        return form == PACKED_SPELLED && read_spelled_rule(table, operand, rule);
    *offset += ((int64_t)(operand >> 1) ^ -(int64_t)(operand & 1)) * PACKED_SLOT_SIZE;
    rule->offset = *offset;
    return true;
}

static inline bool read_list(const struct packed_table *table, uint32_t list,
                             struct row *restrict row)
{
    int64_t offset = 0;
    unsigned count = 0;
    for (int previous = -1; list; previous = row->rules[count++].column) {
        if (count == ROW_MAX_RULES || !has(table, PACKED_LISTS, list - 1))
            return false;
        struct record node = record_at(table, PACKED_LISTS, list - 1);
        struct rule *rule = &row->rules[count];
        if (!read_rule(table, field(node, 0), &offset, rule) || rule->column <= previous)
            return false;
        list = field(node, 1);
    }
    row->rule_count = count;
    return !count || row->rules[count - 1].column < REGISTER_LIMIT;
}

bool packed_table_row(const struct packed_table *table, const struct packed_span *span,
                      struct row *row, enum row_origin *origin)
{
    static const uint8_t origins[] = {ROW_FROM_TABLE, ROW_INFERRED, ROW_CORRECTED};
    if (!has(table, PACKED_STATES, span->state - 1))
        return false;
    struct record state = record_at(table, PACKED_STATES, span->state - 1);
    if (!has(table, PACKED_TRAITS, field(state, 2)))
        return false;
    struct record traits = record_at(table, PACKED_TRAITS, field(state, 2));
    if (field(traits, 0) >= REGISTER_LIMIT || field(traits, 3) >= COUNT_OF(origins))
        return false;
    row->start = span->start;
    row->end = span->end;
    row->return_column = field(traits, 0);
    row->is_signal_frame = field(traits, 1);
    row->is_return_signed = field(traits, 2);
    *origin = origins[field(traits, 3)];
    return read_rule(table, field(state, 0), &(int64_t){0}, &row->cfa) &&
           read_list(table, field(state, 1), row);
}

bool packed_table_find(const struct packed_table *table, uint64_t link_address, struct row *row,
                       enum row_origin *origin)
{
    struct packed_span span;
    return packed_table_span(table, link_address, &span) &&
           packed_table_row(table, &span, row, origin);
}

bool packed_table_function_start(const struct packed_table *table, uint64_t link_address,
                                 uint64_t *start)
{
    struct packed_span span;
    struct place place;
    if (!packed_table_span(table, link_address, &span) || !span.state ||
        !find_place(table, link_address, &place))
        return false;
    struct record token;
    for (uint32_t entry = place.entry + 1; entry-- && read_token(table, entry, &token);) {
        if (field(token, 2)) {
            *start = address_at(table, entry_position(table, &place, entry));
            return true;
        }
    }
    return false;
}
