#include "binary/debug/demangle.h"

#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "support/unit.h"

static void assert_demangles(const char *symbol, const char *expected)
{
    AUTO_FREE char *name = demangle(symbol);
    assert_string_equal(name, expected);
}

TEST(parameters_return_types_and_hashes_are_dropped)
{
    assert_demangles("_ZNK5outer3BoxIiE3getEPKc", "outer::Box<int>::get");
    assert_demangles("_Z3maxIdET_S0_S0_", "max<double>");
    assert_demangles("_ZN4core3ptr13drop_in_place17h0123456789abcdefE", "core::ptr::drop_in_place");
    assert_demangles("_RNvNtCs1234_5names6shapes7measure", "names::shapes::measure");
    assert_demangles("_D3app6Square4areaMxFPFiZvZi", "app.Square.area");
    assert_demangles("_Dmain", "D main");
}

TEST(parts_copies_and_versions_have_the_name_of_their_function)
{
    assert_demangles("work.cold", "work");
    assert_demangles("work.cold.12", "work");
    assert_demangles("work.constprop.0.isra.0.part.1.cold", "work");
    assert_demangles("_ZL4worki.llvm.1234567890", "work");
    assert_demangles("memcpy@@GLIBC_2.14", "memcpy");
}

TEST(other_names_stay_as_they_are)
{
    static const char *const names[] = {"",         "@",         ".cold", "main._omp_fn.0", "_Z",
                                        "_DYNAMIC", "a.coldest", "_R",    "a.part"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_demangles(names[i], names[i]);
}

TEST(a_name_that_doubles_at_every_step_is_refused)
{
    AUTO(buffer_deinit) struct buffer symbol = {0};
    buffer_bytes(&symbol, "_Z1fI1pIiiE", 11);
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++) {
        AUTO_FREE char *pair = xformat("S0_IS%c_S%c_E", *last, *last);
        buffer_bytes(&symbol, pair, strlen(pair));
    }
    buffer_string(&symbol, "Evv");
    assert_demangles((char *)symbol.bytes, (char *)symbol.bytes);
}

/* A D symbol's reference to what starts `distance` bytes back. */
static void append_reference(struct buffer *symbol, size_t distance)
{
    buffer_bytes(symbol, (char[]){'Q', 'a' + distance}, 2);
}

static char *d_symbol_that_doubles(int steps)
{
    struct buffer symbol = {0};
    buffer_bytes(&symbol, "_D1fFi", 6);
    for (size_t last = 5, start; steps--; last = start) {
        start = symbol.size;
        buffer_bytes(&symbol, "H", 1);
        append_reference(&symbol, symbol.size - last);
        append_reference(&symbol, symbol.size - last);
    }
    buffer_string(&symbol, "Zv");
    return (char *)symbol.bytes;
}

/* The demangler searches all of the type for a pack before it prints any of it. */
static char *cxx_expansion_that_doubles(int steps)
{
    struct buffer symbol = {0};
    buffer_bytes(&symbol, "_Z1fIDp1pI", 10);
    for (int i = 0; i < steps; i++)
        buffer_bytes(&symbol, "S0_I", 4);
    buffer_bytes(&symbol, "iiE", 3);
    for (int i = 0; i < steps; i++)
        buffer_bytes(&symbol, (char[]){'S', "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i], '_', 'E'}, 4);
    buffer_string(&symbol, "Evv");
    return (char *)symbol.bytes;
}

TEST(a_symbol_that_keeps_a_demangler_silently_busy_stays_mangled)
{
    char *tame[] = {d_symbol_that_doubles(3), cxx_expansion_that_doubles(3),
                    xstrdup("_RNvMINvC1a1bFG1_EuEu1f")};
    char *wild[] = {d_symbol_that_doubles(40), cxx_expansion_that_doubles(35),
                    xstrdup("_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f")};
    for (size_t i = 0; i < COUNT_OF(wild); i++) {
        assert_demangles(wild[i], wild[i]);
        AUTO_FREE char *name = demangle(tame[i]);
        assert_string_not_equal(name, tame[i]);
        free(wild[i]);
        free(tame[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_return_types_and_hashes_are_dropped),
        cmocka_unit_test(parts_copies_and_versions_have_the_name_of_their_function),
        cmocka_unit_test(other_names_stay_as_they_are),
        cmocka_unit_test(a_name_that_doubles_at_every_step_is_refused),
        cmocka_unit_test(a_symbol_that_keeps_a_demangler_silently_busy_stays_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
