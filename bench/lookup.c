/* lookup FILE: nanoseconds to find the row of a random address with no rule cache, in the packed
 * table and in libdw. The first two figures are cold: each side opens its table anew for every
 * thousand lookups. For the other two, libdw has already parsed and indexed every FDE it needs. */
#include <elfutils/libdw.h>
#include <time.h>

#include "base/hash.h"
#include "repair/pack.h"

enum { ADDRESSES = 50000, COLD_BATCH = 1000, ROUNDS = 9 };

static uint64_t addresses[ADDRESSES];

struct tables {
    const struct buffer *bytes;
    Elf *elf;
    struct packed_table packed;
    Dwarf_CFI *cfi;
};

struct contender {
    void (*open)(struct tables *tables);
    bool (*find)(struct tables *tables, uint64_t address);
};

static void open_packed(struct tables *tables)
{
    packed_table_open(&tables->packed, tables->bytes->bytes, tables->bytes->size);
}

static bool find_packed(struct tables *tables, uint64_t address)
{
    struct row row;
    return packed_table_find(&tables->packed, address, &row, &(enum row_origin){0});
}

static void open_libdw(struct tables *tables)
{
    dwarf_cfi_end(tables->cfi);
    tables->cfi = dwarf_getcfi_elf(tables->elf);
}

static bool find_in_libdw(struct tables *tables, uint64_t address)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    return dwarf_cfi_addrframe(tables->cfi, address, &frame) == 0;
}

static double time_lookups(struct contender contender, struct tables *tables, bool is_cold)
{
    clock_t spent = 0;
    for (size_t first = 0; first < ADDRESSES; first += COLD_BATCH) {
        if (is_cold)
            contender.open(tables);
        clock_t start = clock();
        for (size_t i = first; i < first + COLD_BATCH; i++)
            if (!contender.find(tables, addresses[i]))
                abort();
        spent += clock() - start;
    }
    return (double)spent * 1e9 / CLOCKS_PER_SEC / ADDRESSES;
}

static void print_best_times(struct tables *tables, bool is_cold)
{
    double ours = 1e9, theirs = 1e9;
    for (unsigned i = 0; i < ROUNDS; i++) {
        double our_time =
            time_lookups((struct contender){open_packed, find_packed}, tables, is_cold);
        double their_time =
            time_lookups((struct contender){open_libdw, find_in_libdw}, tables, is_cold);
        ours = MIN(ours, our_time);
        theirs = MIN(theirs, their_time);
    }
    printf("%.1f %.1f\n", ours, theirs);
}

static struct error *race(const char *path)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    TRY(elf_file_open(path, &file));
    TRY(elf_file_require_sound(file));
    AUTO(row_sources_deinit) struct row_sources sources = {file};
    AUTO(pack_deinit) struct pack pack;
    TRY(pack_make(&pack, &sources, false));
    struct tables tables = {&pack.table, file->elf};
    open_packed(&tables);
    open_libdw(&tables);
    for (size_t count = 0, draw = 1; count < ADDRESSES; draw = hash_number(draw) + 1) {
        uint64_t at =
            tables.packed.start + (draw >> 24) % (tables.packed.end - tables.packed.start);
        addresses[count] = at;
        count += find_packed(&tables, at) && find_in_libdw(&tables, at);
    }
    print_best_times(&tables, true);
    print_best_times(&tables, false);
    dwarf_cfi_end(tables.cfi);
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
