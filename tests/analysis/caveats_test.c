#include "support/unit.h"

#include "analysis/caveats.h"
#include "target/breaks.h"
#include "unwind/step.h"

static void assert_has_remedy(const char *reason)
{
    if (!*caveats_remedy(reason))
        fail_msg("no remedy for '%s'", reason);
}

TEST(every_ending_that_the_recorder_writes_has_a_remedy)
{
    for (enum walk_end end = WALK_ROOT + 1; end <= WALK_TOO_DEEP; end++)
        assert_has_remedy(walk_end_text(end));
    for (enum stack_break kind = 0; kind < BREAK_KINDS; kind++)
        assert_has_remedy(break_text(kind));
}

TEST(an_ending_from_a_newer_recorder_has_none)
{
    assert_string_equal(caveats_remedy("something new"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_ending_that_the_recorder_writes_has_a_remedy),
        cmocka_unit_test(an_ending_from_a_newer_recorder_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
