#include "support/unit.h"

#include "cfi/overlay.h"

TEST(random_sequences_are_where_their_positions_say)
{
    enum { COUNT = 40, LONGEST = 14 };
    for (uint64_t round = 0; round < 500; round++) {
        AUTO(overlay_deinit) struct overlay overlay = {0};
        uint32_t values[COUNT][LONGEST], lengths[COUNT], numbers[COUNT];
        uint64_t seed = round;
        for (size_t i = 0; i < COUNT; i++) {
            lengths[i] = random_below(&seed, LONGEST + 1);
            for (size_t j = 0; j < lengths[i]; j++)
                values[i][j] = random_below(&seed, 1 + round % 4);
            numbers[i] = overlay_add(&overlay, values[i], lengths[i]);
        }
        overlay_finish(&overlay);
        for (size_t i = 0; i < COUNT; i++) {
            uint32_t position = overlay_position(&overlay, numbers[i]);
            assert_true(position + lengths[i] <= overlay.array.count);
            assert_memory_equal(overlay.array.items + position, values[i],
                                lengths[i] * sizeof(uint32_t));
        }
    }
}

TEST(pieces_of_one_sequence_take_no_more_than_it)
{
    static const uint32_t whole[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    AUTO(overlay_deinit) struct overlay overlay = {0};
    overlay_add(&overlay, whole + 3, 2);
    overlay_add(&overlay, whole + 5, 4);
    overlay_add(&overlay, whole, 4);
    overlay_add(&overlay, whole + 2, 4);
    overlay_finish(&overlay);
    assert_int_equal(overlay.array.count, COUNT_OF(whole));
    assert_memory_equal(overlay.array.items, whole, sizeof whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_sequences_are_where_their_positions_say),
        cmocka_unit_test(pieces_of_one_sequence_take_no_more_than_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
