#include "support/unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "export/columns.h"

TEST(shortening_keeps_both_ends)
{
    AUTO_FREE char *name = columns_shorten("std::vector<int>::push_back", 19);
    assert_string_equal(name, "std::vect…push_back");
}

TEST(shortening_never_splits_a_character)
{
    static const char text[] = "aé€𝄞bé€𝄞cé€𝄞";
    for (size_t columns = 1; columns < 15; columns++) {
        AUTO_FREE char *shortened = columns_shorten(text, columns);
        AUTO_FREE char *valid = text_printable(shortened);
        assert_string_equal(shortened, valid);
        assert_int_equal(columns_of(shortened), MIN(columns, 12));
    }
}

TEST(wrapping_indents_and_keeps_long_words_whole)
{
    char text[64] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    columns_wrap(stream, "één two three unbreakable x", 2, 9);
    fclose(stream);
    assert_string_equal(text, "één two\n  three\n  unbreakable\n  x\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shortening_keeps_both_ends),
        cmocka_unit_test(shortening_never_splits_a_character),
        cmocka_unit_test(wrapping_indents_and_keeps_long_words_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
