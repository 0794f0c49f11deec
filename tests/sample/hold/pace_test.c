#include "support/unit.h"

#include "base/clock.h"
#include "sample/hold/pace.h"

enum { SAMPLES = 200000, CHEAP_NS = 20000 };

TEST(phases_keep_their_shares_whatever_their_copies_cost)
{
    for (uint64_t phase = 1; phase <= 81; phase *= 3) {
        for (uint64_t dear_ns = 60000; dear_ns < MILLISECOND; dear_ns *= 3) {
            struct hold_pace pace = {0};
            uint64_t weight = 0, dear_weight = 0, spent_ns = 0;
            for (uint64_t i = 0; i < SAMPLES; i++) {
                uint64_t cost_ns = i / phase % 2 ? dear_ns : CHEAP_NS;
                weight++;
                if (!hold_pace_is_turn(&pace, true, (i + 1) * MILLISECOND, MILLISECOND))
                    continue;
                hold_pace_count_copy(&pace, cost_ns, 0);
                spent_ns += cost_ns;
                dear_weight += cost_ns == dear_ns ? weight : 0;
                weight = 0;
            }
            assert_in_range(dear_weight, SAMPLES * 48 / 100, SAMPLES * 52 / 100);
            assert_in_range(spent_ns / SAMPLES, 0, MILLISECOND / 22);
        }
    }
}

TEST(a_rare_need_is_always_served)
{
    struct hold_pace pace = {0};
    for (int i = 1; i < SAMPLES; i++) {
        bool calls_for_copy = i % 50 == 0;
        assert_int_equal(hold_pace_is_turn(&pace, calls_for_copy, i * MILLISECOND, MILLISECOND),
                         calls_for_copy);
        if (calls_for_copy)
            hold_pace_count_copy(&pace, MILLISECOND / 2, 0);
    }
}

TEST(so_is_a_thread_that_mostly_sleeps)
{
    struct hold_pace pace = {0};
    for (int i = 1; i < 1000; i++)
        if (hold_pace_is_turn(&pace, true, i * MILLISECOND, MILLISECOND))
            hold_pace_count_copy(&pace, MILLISECOND / 2, 0);
    for (int i = 2; i < 100; i++) {
        assert_true(hold_pace_is_turn(&pace, true, i * SECOND, MILLISECOND));
        hold_pace_count_copy(&pace, MILLISECOND / 2, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(phases_keep_their_shares_whatever_their_copies_cost),
        cmocka_unit_test(a_rare_need_is_always_served),
        cmocka_unit_test(so_is_a_thread_that_mostly_sleeps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
