#include "binary/elf/go_module.h"

#include "binary/elf/elf_symbols.h"

/* Positions in the record, in words. A slice takes three: its address, length and capacity. */
enum {
    TABLE = 0,
    NAMES = 1,
    RECORDS = 13,
    INDEX = 16,
    CODE_END = 21,
    TEXT_START = 22,
    EARLIEST_TEXT_SECTIONS = 39,
    WORDS_USED = 56,
};

enum { LARGEST_TABLE_HEADER = 256 };

/* The data section that has the record, with its pointers as link-time addresses. */
struct words {
    uint64_t link_address;
    size_t word_size;
    VECTOR(uint64_t) all; /* and WORDS_USED zeros */
};

/* Not every linker also writes an addend to its place. */
static void relocate(struct words *words, const struct elf_file *file, Elf_Data *relocations)
{
    struct elf_symbols symbols = elf_symbols_read(file, SHT_DYNSYM);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(relocations, i, &entry); i++) {
        uint64_t index = (entry.r_offset - words->link_address) / words->word_size;
        if (index < words->all.count)
            words->all.items[index] =
                elf_symbols_get(&symbols, GELF_R_SYM(entry.r_info)).value + entry.r_addend;
    }
}

static void read_words(struct words *words, const struct elf_file *file,
                       const struct elf_bytes *section)
{
    static const char *const relocations[] = {".rela.dyn", ".rela"};
    words->link_address = section->link_address;
    words->word_size = gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
    struct cursor cursor = elf_file_cursor(file, section);
    vector_reserve(&words->all, section->size / words->word_size + WORDS_USED);
    while (cursor_left(&cursor) >= words->word_size)
        vector_push(&words->all, cursor_unsigned(&cursor, words->word_size));
    for (size_t i = 0; i < COUNT_OF(relocations); i++) {
        Elf_Scn *table = elf_file_find_section(file, relocations[i], &(GElf_Shdr){0});
        relocate(words, file, elf_getdata(table, NULL));
    }
    for (size_t i = 0; i < WORDS_USED; i++)
        vector_push(&words->all, 0);
}

static bool is_full_slice(const uint64_t *slice)
{
    return slice[0] && slice[1] && slice[1] == slice[2];
}

/* It starts with the table's address, and a slice for each of the table's parts in their order. */
static bool is_record(const uint64_t *record)
{
    if (record[NAMES] - record[TABLE] > LARGEST_TABLE_HEADER || record[INDEX] != record[RECORDS])
        return false;
    uint64_t previous = record[TABLE];
    for (size_t part = NAMES; part <= RECORDS; part += 3) {
        if (!is_full_slice(&record[part]) || record[part] <= previous)
            return false;
        previous = record[part];
    }
    return true;
}

/* Releases keep adding fields before this one, but it stays the last before the short slice of text
 * sections; or the last but one, since the record has a section of its own. */
static uint64_t function_data(const uint64_t *record, bool has_own_section)
{
    enum { MOST_TEXT_SECTIONS = 64 };
    for (size_t i = EARLIEST_TEXT_SECTIONS; i + 2 < WORDS_USED; i++)
        if (is_full_slice(&record[i]) && record[i + 1] <= MOST_TEXT_SECTIONS)
            return record[i - 1 - has_own_section];
    return 0;
}

static void seek(const struct elf_file *file, struct go_module *module)
{
    struct elf_bytes section;
    bool has_own_section = elf_file_section(file, ".go.module", &section); /* since Go 1.26 */
    if (!has_own_section && !elf_file_section(file, ".noptrdata", &section))
        return;
    struct words words = {0};
    read_words(&words, file, &section);
    const uint64_t *record = words.all.items, *last = record + words.all.count - WORDS_USED;
    while (record < last && !is_record(record))
        record++;
    uint64_t size = record[RECORDS] + record[RECORDS + 1] - record[TABLE];
    if (record < last && elf_file_loaded(file, record[TABLE], size, &module->table)) {
        module->text_start = record[TEXT_START];
        module->text_end = record[CODE_END];
        module->function_data = function_data(record, has_own_section);
    }
    vector_deinit(&words.all);
}

const struct go_module *go_module_of(const struct elf_file *file)
{
    if (!file->go_module->is_sought && elf_file_is_unchanged(file))
        seek(file, file->go_module);
    file->go_module->is_sought = true;
    return file->go_module;
}
