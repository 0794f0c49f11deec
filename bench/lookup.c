/* lookup FILE: nanoseconds to find the row of a random address with no rule cache, in the packed
 * table and in libdw. Both have been over the addresses before, which lets libdw index its FDEs. */
#include <elfutils/libdw.h>
#include <time.h>

#include "base/hash.h"
#include "repair/pack.h"

enum { ADDRESSES = 50000, ROUNDS = 9 };

static uint64_t addresses[ADDRESSES];

static bool find_packed(void *table, uint64_t address)
{
    struct row row;
    return packed_table_find(table, address, &row, &(enum row_origin){0});
}

static bool find_in_libdw(void *cfi, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    return dwarf_cfi_addrframe(cfi, address, &frame) == 0;
}

static double time_lookups(bool (*find)(void *, uint64_t), void *source)
{
    clock_t start = clock();
    for (size_t i = 0; i < ADDRESSES; i++)
        if (!find(source, addresses[i]))
            abort();
    return (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / ADDRESSES;
}

static struct error *race(const char *path)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    TRY(elf_file_open(path, &file));
    TRY(elf_file_require_sound(file));
    AUTO(row_sources_deinit) struct row_sources sources = {file};
    AUTO(pack_deinit) struct pack pack;
    TRY(pack_make(&pack, &sources, false));
    struct packed_table table;
    packed_table_open(&table, pack.table.bytes, pack.table.size);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
    for (size_t count = 0, draw = 1; count < ADDRESSES; draw = hash_number(draw) + 1) {
        addresses[count] = table.start + (draw >> 24) % (table.end - table.start);
        count += find_packed(&table, addresses[count]) && find_in_libdw(cfi, addresses[count]);
    }
    double ours = 1e9, theirs = 1e9;
    for (unsigned i = 0; i < ROUNDS; i++) {
        double our_time = time_lookups(find_packed, &table);
        double their_time = time_lookups(find_in_libdw, cfi);
        ours = MIN(ours, our_time);
        theirs = MIN(theirs, their_time);
    }
    printf("%.1f %.1f\n", ours, theirs);
    dwarf_cfi_end(cfi);
    return NULL;
}

int main(int argc, char **argv)
{
    struct error *error = argc == 2 ? race(argv[1]) : error_new("usage: lookup FILE");
    if (!error)
        return 0;
    fprintf(stderr, "%s\n", error->message);
    error_free(error);
    return 1;
}
