#include "support/unit.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/string_pool.h"
#include "base/text.h"

TEST(a_map_lists_each_entry_once)
{
    enum { COUNT = 1000 };
    AUTO(map_deinit) struct map map = {0};
    for (uint32_t i = 0; i < COUNT; i++)
        map_set(&map, (uint64_t)i * i, i);
    unsigned times_seen[COUNT] = {0};
    uint64_t key;
    uint32_t value;
    for (size_t position = 0; map_next(&map, &position, &key, &value); times_seen[value]++)
        assert_int_equal(key, (uint64_t)value * value);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(times_seen[i], 1);
}

TEST(map_agrees_with_an_array)
{
    enum { KEYS = 500 };
    uint32_t truth[KEYS];
    memset(truth, 0xff, sizeof truth);
    struct map map = {0};
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 100000; round++) {
        uint64_t key = random_below(&seed, KEYS);
        assert_int_equal(map_get(&map, key << 32), truth[key]);
        if (random_below(&seed, 2)) {
            map_set(&map, key << 32, truth[key] = round);
        } else {
            map_remove(&map, key << 32);
            truth[key] = MAP_ABSENT;
        }
    }
    map_deinit(&map);
}

TEST(pool_numbers_each_string_once)
{
    struct string_pool pool = {0};
    for (unsigned i = 0; i < 20000; i++) {
        AUTO_FREE char *text = xformat("string %u", i % 5000);
        assert_int_equal(string_pool_number(&pool, text), i % 5000);
        assert_string_equal(string_pool_keep(&pool, text), text);
    }
    string_pool_deinit(&pool);
}

TEST(cursor_reads_what_a_buffer_wrote)
{
    uint64_t seed = 2;
    for (unsigned round = 0; round < 10000; round++) {
        uint64_t value = random_magnitude(&seed);
        struct buffer buffer = {.big_endian = round % 2};
        buffer_uleb(&buffer, value);
        buffer_sleb(&buffer, (int64_t)~value);
        buffer_integer(&buffer, value, 3);
        struct cursor cursor = cursor_over(buffer.bytes, buffer.size, buffer.big_endian);
        assert_int_equal(cursor_uleb(&cursor), value);
        assert_int_equal(cursor_sleb(&cursor), ~value);
        assert_int_equal(cursor_unsigned(&cursor, 3), value & 0xffffff);
        assert_false(cursor.failed);
        assert_int_equal(cursor_u8(&cursor), 0);
        assert_true(cursor.failed);
        buffer_deinit(&buffer);
    }
}

TEST(cursor_reads_the_standard_encodings)
{
    struct cursor cursor = cursor_over("\xb9\x64\xff\x7e\x12\x34no end", 12, true);
    assert_int_equal(cursor_uleb(&cursor), 12857);
    assert_int_equal(cursor_sleb(&cursor), -129);
    assert_int_equal(cursor_u16(&cursor), 0x1234);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

TEST(printable_text_cannot_steer_a_terminal)
{
    AUTO_FREE char *text = text_printable("größe\n\033[2J\xff\xc2\x9b");
    assert_string_equal(text, "größe \uFFFD[2J\uFFFD\uFFFD\uFFFD");
}

TEST(words_are_quoted_only_if_a_shell_needs_it)
{
    AUTO_FREE char *plain = text_shell_quoted("./a-b.c"), *odd = text_shell_quoted("it's $x");
    assert_string_equal(plain, "./a-b.c");
    assert_string_equal(odd, "'it'\\''s $x'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_lists_each_entry_once),
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(pool_numbers_each_string_once),
        cmocka_unit_test(cursor_reads_what_a_buffer_wrote),
        cmocka_unit_test(cursor_reads_the_standard_encodings),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
        cmocka_unit_test(words_are_quoted_only_if_a_shell_needs_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
