#include "analysis/labels.h"

#include "base/text.h"

static uint32_t add_name(struct labels *labels, const struct label *label)
{
    AUTO_FREE char *name = text_printable(label->name);
    if (!labels->are_folded)
        return string_pool_number(&labels->strings, name);
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ':';
    AUTO_FREE char *folded = xformat("%s%s", name, label->kind == LABEL_KERNEL ? "_[k]" : "");
    return string_pool_number(&labels->strings, folded);
}

uint32_t labels_add(struct labels *labels, struct label label)
{
    AUTO_FREE char *path = text_printable(labels->are_folded ? "" : label.binary);
    uint32_t binary = string_pool_number(&labels->strings, path);
    uint32_t name = add_name(labels, &label);
    uint32_t number = map_intern(&labels->numbers, map_pair(binary, name), labels->all.count);
    const char **strings = labels->strings.strings.items;
    if (number == labels->all.count)
        vector_push(&labels->all, (struct label){label.kind, strings[name], strings[binary]});
    return number;
}

uint32_t labels_add_function(struct labels *labels, const struct profile *profile,
                             uint32_t function)
{
    const struct profile_function *named = &profile->functions.items[function];
    const struct profile_binary *binary = &profile->binaries.items[named->binary];
    enum label_kind kind = binary->kind == PROFILE_BINARY_KERNEL ? LABEL_KERNEL : LABEL_FUNCTION;
    return labels_add(labels, (struct label){kind, named->name, binary->path});
}

int label_compare(const struct label *a, const struct label *b)
{
    return strcmp(a->name, b->name) ?: strcmp(a->binary, b->binary);
}

const char *label_kind_name(enum label_kind kind)
{
    static const char *const names[LABEL_KINDS] = {
        [LABEL_FUNCTION] = "function",
        [LABEL_KERNEL] = "kernel",
        [LABEL_BROKEN] = "broken",
        [LABEL_TASK] = "task",
    };
    return names[kind];
}

void labels_deinit(struct labels *labels)
{
    vector_deinit(&labels->all);
    string_pool_deinit(&labels->strings);
    map_deinit(&labels->numbers);
}
