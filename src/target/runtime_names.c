#include "target/runtime_names.h"

#include "base/hash.h"

enum { SPARE_BITS = 3 }; /* the log keeps a step beside the address, and takes it as signed */

uint64_t runtime_names_add(struct runtime_names *names, struct runtime_name name)
{
    uint64_t hash = hash_mix(hash_text(name.function), map_pair(name.language, name.line));
    uint64_t address = hash_mix(hash, hash_text(name.file)) >> SPARE_BITS;
    (void)id_map_intern(
        &names->all, address,
        (struct runtime_name){name.language, string_pool_keep(&names->texts, name.function),
                              string_pool_keep(&names->texts, name.file), name.line});
    return address;
}

const struct runtime_name *runtime_names_find(const struct runtime_names *names, uint64_t address)
{
    return id_map_find(&names->all, address);
}

void runtime_names_clear(struct runtime_names *names)
{
    id_map_deinit(&names->all);
    string_pool_deinit(&names->texts);
    *names = (struct runtime_names){0};
}
