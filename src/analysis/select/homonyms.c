#include "analysis/select/homonyms.h"

#include "analysis/select/folding.h"
#include "base/hash.h"
#include "base/text.h"

enum { MOST_FOLDERS = 8 }; /* of a path that is not shown whole */

/* The same end of the path, with one more folder. */
static const char *longer_end(const char *path, const char *end)
{
    const char *slash = end > path ? memrchr(path, '/', end - 1 - path) : NULL;
    return slash ? slash + 1 : path;
}

/* Adds the text to the set if `owners` has it from another. */
static void claim(struct map *shared, struct map *owners, const char *text, uint32_t owner)
{
    uint64_t hash = hash_text(text);
    if (map_intern(owners, hash, owner) != owner)
        map_set(shared, hash, true);
}

void homonyms_learn(struct homonyms *homonyms, const struct profile *profile)
{
    if (!folding_applies(profile))
        return;
    AUTO(string_pool_deinit) struct string_pool paths = {0};
    AUTO(map_deinit) struct map ending_owners = {0};
    AUTO(map_deinit) struct map name_owners = {0};
    AUTO_FREE uint32_t *path_numbers = xcalloc(profile->binaries.count, sizeof *path_numbers);
    for (size_t i = 0; i < profile->binaries.count; i++) {
        AUTO_FREE char *path = text_printable(profile->binaries.items[i].path);
        path_numbers[i] = string_pool_number(&paths, path);
        if (!binary_source_language(&profile->binaries.items[i]))
            continue;
        const char *end = text_base_name(path);
        for (size_t folders = 0; folders <= MOST_FOLDERS; folders++, end = longer_end(path, end))
            claim(&homonyms->endings, &ending_owners, end, path_numbers[i]);
    }
    VECTOR_EACH(function, &profile->functions) {
        AUTO_FREE char *name = text_printable(function->name);
        claim(&homonyms->names, &name_owners, name, path_numbers[function->binary]);
    }
}

const char *homonyms_short_path(const struct homonyms *homonyms, const char *path)
{
    const char *end = text_base_name(path);
    for (size_t folders = 0; folders <= MOST_FOLDERS; folders++, end = longer_end(path, end))
        if (map_get(&homonyms->endings, hash_text(end)) == MAP_ABSENT)
            return end;
    return path;
}

bool homonyms_needs_file(const struct homonyms *homonyms, const char *name)
{
    return strspn(name, "<({[") || map_get(&homonyms->names, hash_text(name)) != MAP_ABSENT;
}

void homonyms_deinit(struct homonyms *homonyms)
{
    map_deinit(&homonyms->endings);
    map_deinit(&homonyms->names);
}
