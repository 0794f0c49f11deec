#include "cfi/packed_writer.h"

#include "base/hash.h"

static uint64_t hash_records(const struct packed_record *records, size_t count)
{
    uint64_t hash = count;
    for (const struct packed_record *record = records; record < records + count; record++)
        for (unsigned i = 0; i < PACKED_MAX_FIELDS; i += 2)
            hash =
                hash_number(hash ^ hash >> 29) + map_pair(record->fields[i], record->fields[i + 1]);
    return hash;
}

uint32_t packed_draft_share(struct packed_draft *draft, const struct packed_record *records,
                            size_t count)
{
    /* Two sequences with one hash only cost some sharing. */
    uint32_t position = map_get(&draft->positions, hash_records(records, count));
    if (position != MAP_ABSENT && count <= draft->records.count - position &&
        memcmp(draft->records.items + position, records, count * sizeof *records) == 0)
        return position;
    position = draft->records.count;
    for (size_t i = 0; i < count; i++)
        vector_push(&draft->records, records[i]);
    map_intern(&draft->positions, hash_records(records, count), position);
    return position;
}

void packed_draft_deinit(struct packed_draft *draft)
{
    vector_deinit(&draft->records);
    map_deinit(&draft->positions);
}

static struct packed_record measure(const struct packed_draft *draft, enum packed_array_name name)
{
    /* Pages and entries take at least a bit, so that the size of a table bounds their number. */
    struct packed_record widths = {{name <= PACKED_ENTRIES}};
    for (unsigned i = 0; i < PACKED_MAX_FIELDS; i++)
        widths.fields[i] = MAX(widths.fields[i], packed_fixed_width(name, i));
    VECTOR_EACH(record, &draft->records)
        for (unsigned i = 0; i < PACKED_MAX_FIELDS; i++)
            widths.fields[i] = MAX(widths.fields[i], packed_width(record->fields[i]));
    return widths;
}

static void put_records(const struct packed_draft *draft, const struct packed_record *widths,
                        struct buffer *out)
{
    uint64_t pending = 0;
    unsigned pending_bits = 0;
    VECTOR_EACH(record, &draft->records) {
        for (unsigned i = 0; i < PACKED_MAX_FIELDS; i++) {
            pending |= (uint64_t)record->fields[i] << pending_bits;
            pending_bits += widths->fields[i];
            for (; pending_bits >= 8; pending_bits -= 8, pending >>= 8)
                buffer_integer(out, pending, 1);
        }
    }
    if (pending_bits)
        buffer_integer(out, pending, 1);
}

bool packed_drafts_encode(const struct packed_draft *drafts, struct buffer *out)
{
    struct packed_record widths[PACKED_ARRAY_COUNT];
    for (unsigned name = 0; name < PACKED_ARRAY_COUNT; name++) {
        widths[name] = measure(&drafts[name], name);
        buffer_uleb(out, drafts[name].records.count);
        unsigned record_bits = 0;
        for (unsigned i = 0; i < packed_field_count(name); i++) {
            buffer_integer(out, widths[name].fields[i], 1);
            record_bits += widths[name].fields[i];
        }
        if (record_bits > PACKED_MAX_RECORD_BITS)
            return false;
    }
    for (unsigned name = 0; name < PACKED_ARRAY_COUNT; name++)
        put_records(&drafts[name], &widths[name], out);
    return true;
}

enum {
    SHORT_OFFSET_LIMIT = 8192, /* a few larger offsets would widen the operands of all rules */
    SHORT_ROW_UNITS = 1 << PACKED_LENGTH_BITS, /* a longer row is a body */
    MAX_UNIT_BITS = 2,
    MAX_EXTENT_BITS = 48,
};

static uint32_t intern(struct packed_writer *writer, enum packed_array_name name,
                       struct packed_record record)
{
    return packed_draft_intern(&writer->drafts[name], record);
}

static bool is_arithmetic(const struct rule *rule)
{
    return rule->kind == RULE_SUM || rule->kind == RULE_LOAD;
}

static uint32_t spell(struct packed_writer *writer, const struct rule *rule)
{
    AUTO(buffer_deinit) struct buffer text = {0};
    buffer_integer(&text, rule->kind, 1);
    if (is_arithmetic(rule)) {
        buffer_sleb(&text, rule->offset);
        buffer_sleb(&text, rule->addend);
    } else if (rule->kind != RULE_UNDEFINED) {
        buffer_uleb(&text, rule->expression_size);
        buffer_bytes(&text, rule->expression, rule->expression_size);
    }
    AUTO_FREE struct packed_record *records = xcalloc(text.size, sizeof *records);
    for (size_t i = 0; i < text.size; i++)
        records[i].fields[0] = text.bytes[i];
    return packed_draft_share(&writer->drafts[PACKED_SPELLINGS], records, text.size);
}

/* Offsets are relative so that frames of different sizes share all but the head of their lists. */
static uint32_t intern_rule(struct packed_writer *writer, const struct rule *rule, uint8_t column,
                            int64_t *previous_offset)
{
    uint8_t base = is_arithmetic(rule) ? rule->base + 1 : 0;
    if (!is_arithmetic(rule) || rule->addend || rule->offset % PACKED_SLOT_SIZE ||
        rule->offset <= -SHORT_OFFSET_LIMIT || rule->offset >= SHORT_OFFSET_LIMIT)
        return intern(writer, PACKED_RULES,
                      (struct packed_record){{PACKED_SPELLED, column, base, spell(writer, rule)}});
    int64_t slots = (rule->offset - *previous_offset) / PACKED_SLOT_SIZE;
    *previous_offset = rule->offset;
    return intern(writer, PACKED_RULES,
                  (struct packed_record){{rule->kind == RULE_SUM ? PACKED_SUM : PACKED_LOAD, column,
                                          base, slots < 0 ? -2 * slots - 1 : 2 * slots}});
}

static uint32_t intern_state(struct packed_writer *writer, const struct row *row,
                             enum row_origin origin)
{
    uint32_t rules[ROW_MAX_RULES], list = 0;
    int64_t offset = 0;
    for (unsigned i = 0; i < row->rule_count; i++)
        rules[i] = intern_rule(writer, &row->rules[i], row->rules[i].column, &offset);
    for (unsigned i = row->rule_count; i--;)
        list = 1 + intern(writer, PACKED_LISTS, (struct packed_record){{rules[i], list}});
    uint32_t cfa = intern_rule(writer, &row->cfa, 0, &(int64_t){0});
    struct packed_record traits = {{row->return_column, row->is_signal_frame, row->is_return_signed,
                                    origin == ROW_CORRECTED ? 2 : origin == ROW_INFERRED}};
    return 1 + intern(writer, PACKED_STATES,
                      (struct packed_record){{cfa, list, intern(writer, PACKED_TRAITS, traits)}});
}

void packed_writer_add(struct packed_writer *writer, const struct row *row, struct row_marks marks)
{
    uint64_t end = writer->spans.count ? vector_last(&writer->spans)->end : row->start;
    writer->is_out_of_order |= row->start < end || row->end <= row->start;
    if (end < row->start)
        vector_push(&writer->spans, (struct packed_span){end, row->start});
    vector_push(&writer->spans,
                (struct packed_span){row->start, row->end, intern_state(writer, row, marks.origin),
                                     marks.starts_function});
}

struct grid {
    uint64_t start, end;
    unsigned unit_bits, page_bits;
};

/* A run of short spans, and the body after it. */
struct entry {
    const struct packed_span *first;
    uint32_t run_size, token;
};

typedef VECTOR(struct entry) entry_list;

static uint64_t units(const struct grid *grid, const struct packed_span *span)
{
    return (span->end - span->start) >> grid->unit_bits;
}

/* A run ends with its function: prologues and epilogues repeat, pairs of them less. */
static void cut_entries(const struct packed_writer *writer, const struct grid *grid,
                        entry_list *entries)
{
    const struct packed_span *spans = writer->spans.items;
    for (size_t first = 0, body; first < writer->spans.count; first = body + 1) {
        for (body = first; body + 1 < writer->spans.count && body - first < PACKED_MAX_RUN; body++)
            if (units(grid, &spans[body]) > SHORT_ROW_UNITS || spans[body + 1].starts_function)
                break;
        vector_push(entries, (struct entry){&spans[first], body - first});
    }
}

static uint32_t intern_token(struct packed_writer *writer, const struct grid *grid,
                             const struct entry *entry)
{
    uint32_t lengths[PACKED_MAX_RUN], steps[PACKED_MAX_RUN];
    size_t size = entry->run_size;
    for (size_t i = 0; i < size; i++) {
        lengths[i] = units(grid, &entry->first[i]) - 1;
        steps[i] = entry->first[i].state;
    }
    struct packed_record run = {{size, overlay_add(&writer->lengths, lengths, size),
                                 overlay_add(&writer->steps, steps, size)}};
    return intern(
        writer, PACKED_TOKENS,
        (struct packed_record){{intern(writer, PACKED_RUNS, run), entry->first[size].state,
                                entry->first->starts_function}});
}

/* Until now, that field of each run has held the number of its sequence. */
static void place_sequences(struct packed_writer *writer, struct overlay *overlay,
                            enum packed_array_name name, unsigned field)
{
    overlay_finish(overlay);
    VECTOR_EACH(value, &overlay->array)
        vector_push(&writer->drafts[name].records, (struct packed_record){{*value}});
    VECTOR_EACH(run, &writer->drafts[PACKED_RUNS].records)
        run->fields[field] = overlay_position(overlay, run->fields[field]);
}

/* A page twice as large costs a bit in each entry, and saves half the index. One size past
 * the best costs little, and makes it rare that a lookup has to search for a neighbour's page. */
static unsigned choose_page_bits(uint64_t extent_units, size_t entry_count)
{
    unsigned bits = 0;
    while (bits < PACKED_MAX_FIELD_BITS &&
           (extent_units >> bits) * packed_width(entry_count) > entry_count)
        bits++;
    return bits;
}

static void place_entry(struct packed_writer *writer, const struct grid *grid,
                        uint64_t link_address, uint32_t token)
{
    struct packed_draft *pages = &writer->drafts[PACKED_PAGES];
    struct packed_draft *entries = &writer->drafts[PACKED_ENTRIES];
    uint64_t position = (link_address - grid->start) >> grid->unit_bits;
    uint64_t page = position >> grid->page_bits;
    while (pages->records.count <= page)
        vector_push(&pages->records, (struct packed_record){{entries->records.count}});
    vector_push(&entries->records,
                (struct packed_record){{position - (page << grid->page_bits), token}});
}

static void draft_entries(struct packed_writer *writer, struct grid *grid)
{
    AUTO_FREE entry_list entries = {0};
    cut_entries(writer, grid, &entries);
    VECTOR_EACH(entry, &entries)
        entry->token = intern_token(writer, grid, entry);
    place_sequences(writer, &writer->lengths, PACKED_LENGTHS, 1);
    place_sequences(writer, &writer->steps, PACKED_STEPS, 2);
    grid->page_bits =
        choose_page_bits((grid->end - grid->start) >> grid->unit_bits, entries.count + 1);
    VECTOR_EACH(entry, &entries)
        place_entry(writer, grid, entry->first->start, entry->token);
    place_entry(writer, grid, grid->end, 0);
    vector_push(&writer->drafts[PACKED_PAGES].records, (struct packed_record){{entries.count + 1}});
}

static struct grid grid_of(const struct packed_writer *writer)
{
    if (!writer->spans.count)
        return (struct grid){0};
    uint64_t start = writer->spans.items->start, used_bits = 1 << MAX_UNIT_BITS;
    VECTOR_EACH(span, &writer->spans)
        used_bits |= span->end - start;
    return (struct grid){start, vector_last(&writer->spans)->end, __builtin_ctzll(used_bits)};
}

struct error *packed_writer_finish(struct packed_writer *writer, struct buffer *out)
{
    if (writer->is_out_of_order)
        return error_new("its rows overlap or are out of order");
    struct grid grid = grid_of(writer);
    if (packed_width(grid.end - grid.start) > MAX_EXTENT_BITS)
        return error_new("its rows span more than the 256 TiB that a packed table can");
    draft_entries(writer, &grid);
    buffer_bytes(out, PACKED_MAGIC, PACKED_MAGIC_SIZE);
    buffer_integer(out, PACKED_VERSION, 1);
    buffer_integer(out, writer->arch->elf_machine, 2);
    buffer_integer(out, grid.unit_bits, 1);
    buffer_integer(out, grid.page_bits, 1);
    buffer_uleb(out, grid.start);
    buffer_uleb(out, grid.end - grid.start);
    if (!packed_drafts_encode(writer->drafts, out))
        return error_new("it has too many different rows for a packed table");
    buffer_integer(out, packed_checksum(out->bytes, out->size), PACKED_CHECKSUM_SIZE);
    return NULL;
}

void packed_writer_deinit(struct packed_writer *writer)
{
    for (unsigned name = 0; name < PACKED_ARRAY_COUNT; name++)
        packed_draft_deinit(&writer->drafts[name]);
    overlay_deinit(&writer->lengths);
    overlay_deinit(&writer->steps);
    vector_deinit(&writer->spans);
}
