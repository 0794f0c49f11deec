#include "support/unit.h"

#include "analysis/words/figures.h"

TEST(counts_are_grouped_in_thousands)
{
    assert_string_equal(figure_count(999).text, "999");
    assert_string_equal(figure_count(1002003).text, "1,002,003");
    assert_string_equal(figure_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(durations_take_a_fitting_unit)
{
    assert_string_equal(figure_duration(400000).text, "400 µs");
    assert_string_equal(figure_duration(7).text, "7 ns");
    assert_string_equal(figure_duration(999600).text, "1.00 ms");
    assert_string_equal(figure_mean_duration(7, 4).text, "1.75 ns");
    assert_string_equal(figure_duration(41200000).text, "41.2 ms");
    assert_string_equal(figure_duration(2951000000).text, "2.95 s");
}

TEST(rounding_never_claims_all_or_none)
{
    assert_string_equal(figure_percent(0, 0).text, "0%");
    assert_string_equal(figure_percent(1, 100000).text, "<0.1%");
    assert_string_equal(figure_percent(1, 3).text, "33.3%");
    assert_string_equal(figure_percent(99999, 100000).text, ">99.9%");
    assert_string_equal(figure_percent(7, 7).text, "100%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_grouped_in_thousands),
        cmocka_unit_test(durations_take_a_fitting_unit),
        cmocka_unit_test(rounding_never_claims_all_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
