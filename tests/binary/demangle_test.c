#include "binary/demangle.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_return_types_and_hashes_are_dropped),
        cmocka_unit_test(parts_copies_and_versions_have_the_name_of_their_function),
        cmocka_unit_test(other_names_stay_as_they_are),
        cmocka_unit_test(a_name_that_doubles_at_every_step_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
