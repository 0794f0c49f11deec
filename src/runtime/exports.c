#include "runtime/exports.h"

#include <elf.h>

enum { LONGEST_NAME = 256, LONGEST_CHAIN = 1 << 16 };

struct lookup {
    const struct exports *exports;
    const struct runtime_file *file;
    const char *name;
    struct export_entry *found;
};

static uint32_t word_at(const struct lookup *lookup, uint64_t table, uint64_t index)
{
    uint32_t word = 0;
    lookup->file->read(lookup->file, table + index * sizeof word, &word, sizeof word);
    return word;
}

static bool is_match(const struct lookup *lookup, uint64_t index)
{
    const struct runtime_file *file = lookup->file;
    size_t size = strlen(lookup->name) + 1;
    char name[LONGEST_NAME];
    Elf64_Sym entry;
    uint64_t entry_address = lookup->exports->symbols + index * sizeof entry;
    if (size > sizeof name ||
        file->read(file, entry_address, &entry, sizeof entry) < sizeof entry ||
        entry.st_shndx == SHN_UNDEF ||
        file->read(file, lookup->exports->names + entry.st_name, name, size) < size ||
        memcmp(name, lookup->name, size) != 0)
        return false;
    *lookup->found = (struct export_entry){{entry.st_value, entry.st_size}, entry_address};
    return true;
}

/* Its head has the number of buckets, the first symbol that it covers, and the size of a filter. */
static bool find_by_gnu_hash(const struct lookup *lookup, uint64_t table)
{
    uint32_t hash = 5381, bucket_count = word_at(lookup, table, 0),
             first = word_at(lookup, table, 1);
    for (const char *at = lookup->name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    uint64_t buckets = 4 + 2 * (uint64_t)word_at(lookup, table, 2);
    uint64_t index = bucket_count ? word_at(lookup, table, buckets + hash % bucket_count) : 0;
    for (int i = 0; index && index >= first && i < LONGEST_CHAIN; i++, index++) {
        uint32_t other = word_at(lookup, table, buckets + bucket_count + index - first);
        if ((other | 1) == (hash | 1) && is_match(lookup, index))
            return true;
        if (other & 1)
            break;
    }
    return false;
}

static bool find_by_hash(const struct lookup *lookup, uint64_t table)
{
    uint32_t hash = 0, bucket_count = word_at(lookup, table, 0);
    for (const char *at = lookup->name; *at; at++) {
        hash = (hash << 4) + (uint8_t)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint64_t index = bucket_count ? word_at(lookup, table, 2 + hash % bucket_count) : 0;
    for (int i = 0; index && i < LONGEST_CHAIN; i++) {
        if (is_match(lookup, index))
            return true;
        index = word_at(lookup, table, 2 + index + bucket_count);
    }
    return false;
}

bool exports_find_entry(const struct exports *exports, const struct runtime_file *file,
                        const char *name, struct export_entry *found)
{
    struct lookup lookup = {exports, file, name, found};
    if (exports->gnu_hash)
        return find_by_gnu_hash(&lookup, exports->gnu_hash);
    return exports->hash && find_by_hash(&lookup, exports->hash);
}

bool exports_find(const struct exports *exports, const struct runtime_file *file, const char *name,
                  struct runtime_symbol *symbol)
{
    struct export_entry found;
    if (!exports_find_entry(exports, file, name, &found))
        return false;
    *symbol = found.symbol;
    return true;
}
