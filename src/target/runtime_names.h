/* What the frames of IMAGE_LANGUAGES stand for. Such a frame's address is a hash of its function,
 * file and line, so it is the same in every process and every profile. A zeroed table is empty. */
#pragma once

#include "base/id_map.h"
#include "base/language.h"
#include "base/string_pool.h"

struct runtime_name {
    enum language language;
    const char *function, *file;
    uint32_t line;
};

struct runtime_names {
    ID_MAP(struct runtime_name) all;
    struct string_pool texts;
};

/* Copies the texts, and returns the address. */
uint64_t runtime_names_add(struct runtime_names *names, struct runtime_name name);

/* For an address that was added. */
const struct runtime_name *runtime_names_find(const struct runtime_names *names, uint64_t address);

/* Leaves the table empty and usable. */
void runtime_names_clear(struct runtime_names *names);
