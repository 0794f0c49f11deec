#include "support/unit.h"

#include "base/memory.h"
#include "base/text.h"
#include "export/columns.h"

TEST(shortening_keeps_both_ends)
{
    AUTO_FREE char *name = columns_shorten("std::vector_of_int::push_back", 19);
    assert_string_equal(name, "std::vect…push_back");
}

TEST(shortening_takes_template_arguments_first)
{
    static const struct {
        const char *name, *shortened;
    } cases[] = {
        {"std::map<std::pair<int, int>, int>::find", "std::map<std::pai…>::find"},
        {"operator<< <char, std::char_traits<char> >", "operator<< <char, std::…>"},
        {"a<auto (*)() -> long>::b<unsigned>::operator->", "a<a…>::b<u…>::operator->"},
        {"<Vec<Option<u128>> as Drop>::drop", "<Vec<Opti…> as Drop>::drop"},
        {"never_closed<a_very_long_argument", "never_closed…ong_argument"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = columns_shorten(cases[i].name, columns_of(cases[i].shortened));
        assert_string_equal(name, cases[i].shortened);
    }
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

TEST(wide_characters_take_two_columns_and_marks_none)
{
    static const char text[] = "関数e\u0301の名前";
    assert_int_equal(columns_of(text), 11);
    assert_string_equal(text + columns_size(text, 3), "数e\u0301の名前");
    assert_string_equal(text + columns_size(text, 5), "の名前");
    assert_string_equal(columns_last(text, 5), "名前");
    assert_string_equal(columns_last(text, 7), "e\u0301の名前");
    for (size_t columns = 1; columns < 11; columns++) {
        AUTO_FREE char *shortened = columns_shorten(text, columns);
        assert_in_range(columns_of(shortened), MAX(columns, 3) - 2, columns);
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
        cmocka_unit_test(shortening_takes_template_arguments_first),
        cmocka_unit_test(shortening_never_splits_a_character),
        cmocka_unit_test(wide_characters_take_two_columns_and_marks_none),
        cmocka_unit_test(wrapping_indents_and_keeps_long_words_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
