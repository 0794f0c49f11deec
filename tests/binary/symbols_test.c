#include "binary/names/symbols.h"

#include <sys/mman.h>

#include "binary/names/kernel_symbols.h"
#include "binary/names/namer.h"
#include "support/unit.h"

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(table, address);
    return symbol ? symbol->name : "";
}

TEST(the_covering_symbol_that_starts_last_is_found)
{
    enum { COUNT = 300, SPACE = 5000 };
    uint64_t seed = 1;
    struct symbol all[COUNT];
    AUTO(symbol_table_deinit) struct symbol_table table = {0};
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t start = random_below(&seed, SPACE);
        all[i] = (struct symbol){start, start + 1 + random_below(&seed, 40), "f"};
        vector_push(&table.symbols, all[i]);
    }
    symbol_table_settle(&table);
    for (uint64_t address = 0; address < SPACE; address++) {
        int64_t expected = -1;
        for (size_t i = 0; i < COUNT; i++)
            if (all[i].start <= address && address < all[i].end)
                expected = MAX(expected, (int64_t)all[i].start);
        const struct symbol *found = symbol_table_find(&table, address);
        assert_int_equal(found ? (int64_t)found->start : -1, expected);
    }
}

static void read_kernel(struct symbol_table *table, const char *list, const uint64_t *wanted,
                        size_t wanted_count)
{
    AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
    AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
    assert_int_equal(write(fd, list, strlen(list)), strlen(list));
    kernel_symbols_read(table, path, wanted, wanted_count);
}

TEST(kernel_functions_end_at_the_next_symbol_or_with_their_module)
{
    static const char list[] = "00000000 A per_cpu\n"
                               "00010000 T _stext\n"
                               "00010000 t __first\n"
                               "00013000 T second\n"
                               "00013100 T third\n"
                               "00013200 T _etext\n"
                               "00020000 D data\n"
                               "00050100 t late\t[disk]\n"
                               "00050000 t early\t[disk]\n"
                               "00002000 t below\t[net]\n"
                               "00060000 t other\t[usb]\n";
    static const struct {
        uint64_t address;
        const char *name;
    } cases[] = {
        {0x1000, ""},       {0x2010, "below"}, {0x3000, ""},  {0x12fff, "__first"},
        {0x13100, "third"}, {0x13200, ""},     {0x20000, ""}, {0x500ff, "early"},
        {0x50fff, "late"},  {0x51000, ""},     {0x61000, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t wanted_count = 0; wanted_count <= 1; wanted_count++) {
            AUTO(symbol_table_deinit) struct symbol_table table = {0};
            read_kernel(&table, list, &cases[i].address, wanted_count);
            assert_string_equal(name_at(&table, cases[i].address), cases[i].name);
        }
    }
}

TEST(hidden_kernel_addresses_name_nothing)
{
    AUTO(symbol_table_deinit) struct symbol_table table = {0};
    read_kernel(&table, "00000000 T first\n00000000 t second\n", NULL, 0);
    assert_int_equal(table.symbols.count, 0);
}

TEST(a_file_that_was_overwritten_keeps_the_symbols_that_were_read)
{
    AUTO_ELF_FILE struct elf_file *self = NULL, *copy = NULL;
    assert_success(elf_file_open("/proc/self/exe", &self));
    assert_success(elf_file_from_memory(elf_file_map(self), self->status.st_size, "copy", &copy));
    struct symbol symbol;
    assert_true(symbol_lookup(copy, "main", &symbol));
    assert_int_equal(ftruncate(copy->fd, 0), 0);
    struct namer *namer = namer_open_elf(copy, NULL);
    const struct place *places;
    assert_int_equal(namer_locate(namer, symbol.start, &places), 1);
    assert_string_equal(places->function, "main");
    namer_close(namer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_covering_symbol_that_starts_last_is_found),
        cmocka_unit_test(kernel_functions_end_at_the_next_symbol_or_with_their_module),
        cmocka_unit_test(hidden_kernel_addresses_name_nothing),
        cmocka_unit_test(a_file_that_was_overwritten_keeps_the_symbols_that_were_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
