/* Random rows, packed and read back; and damaged tables. */
#include "support/unit.h"

#include "arch/host.h"
#include "cfi/packed_writer.h"

enum { MOST_ROWS = 60, SHAPES = 6 };

struct sample {
    size_t count;
    struct row rows[MOST_ROWS];
    struct row_marks marks[MOST_ROWS];
    struct buffer table;
};

static struct rule random_rule(uint64_t *seed)
{
    static const uint8_t code[] = "any bytes will do for an expression";
    struct rule rule = {.kind = RULE_UNDEFINED + random_below(seed, 5)};
    if (rule.kind >= RULE_EXPRESSION) {
        rule.expression = code + random_below(seed, 8);
        rule.expression_size = random_below(seed, 24);
    } else if (rule.kind != RULE_UNDEFINED) {
        rule.base = random_next(seed);
        rule.offset = random_below(seed, 4) ? 8 * ((int64_t)random_below(seed, 2200) - 1100)
                                            : (int64_t)random_magnitude(seed);
        rule.addend = random_below(seed, 4) ? 0 : (int32_t)random_next(seed);
    }
    return rule;
}

static void random_rules(uint64_t seed, struct row *row)
{
    *row = (struct row){.cfa = random_rule(&seed)};
    row->return_column = random_below(&seed, REGISTER_LIMIT);
    row->is_signal_frame = random_below(&seed, 2);
    row->is_return_signed = random_below(&seed, 2);
    for (unsigned left = random_below(&seed, 8) ? random_below(&seed, 6) : 99; left--;) {
        uint8_t column = random_below(&seed, REGISTER_LIMIT);
        row_set_rule(row, column, random_rule(&seed));
    }
}

static uint64_t random_length(uint64_t *seed)
{
    return 1 + (random_below(seed, 8) ? random_below(seed, 17) : random_magnitude(seed) >> 30);
}

static void make_sample(uint64_t seed, struct sample *sample)
{
    static const enum row_origin origins[] = {ROW_FROM_TABLE, ROW_INFERRED, ROW_CORRECTED};
    AUTO(packed_writer_deinit) struct packed_writer writer = {host_arch};
    uint64_t shapes = seed * SHAPES, at = random_magnitude(&seed) / 2;
    unsigned unit_bits = random_below(&seed, 4);
    sample->count = random_below(&seed, MOST_ROWS + 1);
    for (size_t i = 0; i < sample->count; i++) {
        struct row *row = &sample->rows[i];
        random_rules(shapes + random_below(&seed, SHAPES), row);
        row->start = at += random_below(&seed, 6) ? 0 : random_length(&seed) << unit_bits;
        row->end = at += random_length(&seed) << unit_bits;
        sample->marks[i].origin = origins[random_below(&seed, COUNT_OF(origins))];
        sample->marks[i].starts_function = !i || !random_below(&seed, 12);
        packed_writer_add(&writer, row, sample->marks[i]);
    }
    sample->table = (struct buffer){0};
    assert_success(packed_writer_finish(&writer, &sample->table));
}

static void expect_row(const struct packed_table *table, uint64_t address, const struct row *wanted,
                       enum row_origin wanted_origin, uint64_t function_start)
{
    struct row row;
    enum row_origin origin;
    uint64_t start;
    assert_true(packed_table_find(table, address, &row, &origin));
    assert_true(row.start == wanted->start && row.end == wanted->end);
    assert_true(row_same_rules(&row, wanted) && origin == wanted_origin);
    assert_true(packed_table_function_start(table, address, &start) && start == function_start);
}

static bool has_row(const struct packed_table *table, uint64_t address)
{
    struct row row;
    return packed_table_find(table, address, &row, &(enum row_origin){0});
}

static struct sample sample;

TEST(random_rows_come_back_and_gaps_stay)
{
    for (uint64_t seed = 0; seed < 1500; seed++) {
        make_sample(seed, &sample);
        struct packed_table table;
        assert_int_equal(packed_table_open(&table, sample.table.bytes, sample.table.size),
                         PACKED_OK);
        uint64_t function_start = 0, end = 0;
        for (size_t i = 0; i < sample.count; i++) {
            const struct row *row = &sample.rows[i];
            function_start = sample.marks[i].starts_function ? row->start : function_start;
            expect_row(&table, row->start, row, sample.marks[i].origin, function_start);
            expect_row(&table, row->end - 1, row, sample.marks[i].origin, function_start);
            assert_false(end < row->start &&
                         (has_row(&table, end) || has_row(&table, row->start - 1)));
            end = row->end;
        }
        assert_false(has_row(&table, end));
        buffer_deinit(&sample.table);
    }
}

TEST(every_truncation_and_every_changed_byte_is_refused)
{
    make_sample(3, &sample);
    struct packed_table table;
    for (size_t at = 0; at < sample.table.size; at++) {
        assert_int_equal(packed_table_open(&table, sample.table.bytes, at),
                         at < PACKED_MAGIC_SIZE ? PACKED_NO_TABLE : PACKED_TRUNCATED);
        sample.table.bytes[at] ^= 1 << at % 8;
        assert_int_not_equal(packed_table_open(&table, sample.table.bytes, sample.table.size),
                             PACKED_OK);
        sample.table.bytes[at] ^= 1 << at % 8;
    }
    buffer_deinit(&sample.table);
}

static void probe(const struct packed_table *table, const uint8_t *end, uint64_t address)
{
    struct row row;
    packed_table_function_start(table, address, &(uint64_t){0});
    if (!packed_table_find(table, address, &row, &(enum row_origin){0}))
        return;
    assert_true(row.start <= address && address < row.end && row.rule_count <= ROW_MAX_RULES);
    if (row.cfa.kind >= RULE_EXPRESSION)
        assert_true(row.cfa.expression + row.cfa.expression_size <= end);
}

TEST(damage_under_a_valid_checksum_stays_in_bounds)
{
    for (uint64_t round = 0; round < 3000; round++) {
        make_sample(round % 50, &sample);
        uint64_t seed = round;
        size_t size = sample.table.size, summed = size - PACKED_CHECKSUM_SIZE;
        for (unsigned left = 1 + random_below(&seed, 6); left--;) {
            size_t at = random_below(&seed, summed);
            sample.table.bytes[at] = random_next(&seed);
        }
        buffer_patch(&sample.table, summed, packed_checksum(sample.table.bytes, summed),
                     PACKED_CHECKSUM_SIZE);
        AUTO_FREE uint8_t *exact = memcpy(xmalloc(size), sample.table.bytes, size);
        struct packed_table table;
        packed_table_open(&table, exact, size);
        for (size_t i = 0; i < sample.count; i++)
            probe(&table, exact + size, sample.rows[i].end - 1);
        buffer_deinit(&sample.table);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_rows_come_back_and_gaps_stay),
        cmocka_unit_test(every_truncation_and_every_changed_byte_is_refused),
        cmocka_unit_test(damage_under_a_valid_checksum_stays_in_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
