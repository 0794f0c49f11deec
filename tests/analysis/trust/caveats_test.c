#include "support/unit.h"

#include <string.h>

#include "analysis/trust/caveats.h"

TEST(every_ending_that_backstay_knows_has_a_remedy)
{
    for (enum ending ending = ENDING_OTHER + 1; ending < ENDING_KINDS; ending++)
        if (!*caveats_remedy(ending))
            fail_msg("no remedy for '%s'", ending_reason(ending));
}

TEST(remedies_are_sentences)
{
    for (enum ending ending = ENDING_OTHER + 1; ending < ENDING_KINDS; ending++) {
        const char *remedy = caveats_remedy(ending);
        if (*remedy < 'A' || *remedy > 'Z' || strchr(remedy, '\0')[-1] != '.')
            fail_msg("not a sentence: %s", remedy);
    }
}

TEST(an_ending_from_a_newer_recorder_has_none)
{
    assert_string_equal(caveats_remedy(ending_from_code("something-new")), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_ending_that_backstay_knows_has_a_remedy),
        cmocka_unit_test(remedies_are_sentences),
        cmocka_unit_test(an_ending_from_a_newer_recorder_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
