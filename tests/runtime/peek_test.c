#include "runtime/reader/peek.h"

#include "support/unit.h"

/* More blocks than a peek keeps. Every seventh is missing, and the last is cut short. */
enum { START = 1 << 20, SIZE = (2 * PEEK_MOST_BLOCKS + 3) * PEEK_BLOCK_SIZE - 100 };

static struct peek peek;
static struct {
    uint8_t salt; /* changes every byte */
    size_t calls;
} memory;

static bool exists(uint64_t address)
{
    return address - START < SIZE && (address - START) / PEEK_BLOCK_SIZE % 7 != 6;
}

static uint8_t byte_at(uint64_t address)
{
    return address % 251 + memory.salt;
}

static size_t copy(uint64_t address, uint8_t *out, size_t size)
{
    size_t count = 0;
    for (; count < size && exists(address + count); count++)
        out[count] = byte_at(address + count);
    return count;
}

static size_t read_memory(__attribute__((unused)) void *context, uint64_t address, void *out,
                          size_t size)
{
    memory.calls++;
    return copy(address, out, size);
}

static size_t gather_memory(__attribute__((unused)) void *context, const struct iovec *pieces,
                            size_t count, void *out)
{
    size_t size = 0;
    memory.calls++;
    for (size_t i = 0; i < count; i++)
        size += copy((uint64_t)pieces[i].iov_base, (uint8_t *)out + size, pieces[i].iov_len);
    return size;
}

static const struct peek_source source = {read_memory, NULL, gather_memory};

static void assert_reads_truly(uint64_t address, size_t size)
{
    static uint8_t expected[2 * PEEK_BLOCK_SIZE], got[sizeof expected];
    bool is_there = copy(address, expected, size) == size;
    if (!is_there)
        memset(expected, 0, size);
    peek_resume(&peek);
    assert_int_equal(peek_bytes(&peek, address, got, size), is_there);
    assert_int_equal(peek.has_failed, !is_there);
    assert_memory_equal(got, expected, size);
}

TEST(gives_the_bytes_of_this_round_or_zeros)
{
    uint64_t seed = 1, address = START;
    for (int round = 0; round < 12; round++) {
        memory.salt++;
        (round % 3 ? peek_restart_alike : peek_restart)(&peek, source);
        for (uint64_t left = round % 2 ? 50 : 2000; left--;) {
            address = left % 2 ? address + random_below(&seed, 64)
                               : START - 100 + random_below(&seed, SIZE + 200);
            assert_reads_truly(address, 1 + random_magnitude(&seed) % (2 * PEEK_BLOCK_SIZE));
        }
        assert_reads_truly(START + SIZE - 8, 8);
        assert_reads_truly(START + SIZE - 7, 8);
        assert_reads_truly(0, 8);
        assert_reads_truly(UINT64_MAX - 3, 8);
    }
}

static size_t calls_for_round(size_t block_count)
{
    memory.calls = 0;
    peek_restart_alike(&peek, source);
    for (size_t i = 0; i < 100; i++)
        peek_u64(&peek, START + i % block_count * PEEK_BLOCK_SIZE + i);
    return memory.calls;
}

TEST(fetches_at_once_what_the_last_round_used)
{
    peek_restart(&peek, source);
    assert_int_equal(calls_for_round(5), 5);
    assert_int_equal(calls_for_round(5), 1);
    assert_int_equal(calls_for_round(2), 1);
    assert_int_equal(calls_for_round(5), 1 + 3);
}

TEST(ends_a_cycle_of_any_size)
{
    for (size_t blocks = 1; blocks <= PEEK_MOST_BLOCKS + 1; blocks += PEEK_MOST_BLOCKS) {
        size_t count = 0;
        peek_restart(&peek, source);
        for (memory.calls = 0; !peek.has_failed && count <= PEEK_MOST_READS; count++) {
            size_t block = count % blocks;
            peek_u8(&peek, START + (block + block / 6) * PEEK_BLOCK_SIZE);
        }
        assert_true(peek.has_failed);
        assert_in_range(count, PEEK_MOST_READS / 64, PEEK_MOST_READS + 1);
        assert_in_range(memory.calls, 1, PEEK_MOST_READS / 16);
    }
}

TEST(cuts_a_text_to_fit)
{
    char text[8];
    memory.salt = 0;
    uint64_t zero = roundup(START + 100, 251);
    peek_restart(&peek, source);
    assert_true(peek_text(&peek, zero - 3, text, sizeof text));
    assert_string_equal(text, "\xf8\xf9\xfa");
    assert_true(peek_text(&peek, zero + 'a', text, sizeof text));
    assert_string_equal(text, "abcdefg");
    assert_false(peek_text(&peek, START - 1, text, sizeof text));
    assert_string_equal(text, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gives_the_bytes_of_this_round_or_zeros),
        cmocka_unit_test(fetches_at_once_what_the_last_round_used),
        cmocka_unit_test(ends_a_cycle_of_any_size),
        cmocka_unit_test(cuts_a_text_to_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
