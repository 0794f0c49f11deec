#include "analysis/tree/labels.h"

#include <inttypes.h>

#include "analysis/select/folding.h"
#include "base/text.h"

static uint32_t add_name(struct labels *labels, const struct label *label)
{
    AUTO_FREE char *name = text_printable(label->name);
    if (!labels->are_folded)
        return string_pool_number(&labels->strings, name);
    for (char *at = name; (at = strchr(at, ';'));)
        *at = ':';
    const char *tag = label->kind == LABEL_KERNEL ? "k" : language_names[label->language].tag;
    AUTO_FREE char *folded = *tag ? xformat("%s_[%s]", name, tag) : xstrdup(name);
    return string_pool_number(&labels->strings, folded);
}

static void name_for_people(struct labels *labels, struct label *label)
{
    label->place = label->language ? homonyms_short_path(&labels->homonyms, label->binary)
                                   : text_base_name(label->binary);
    label->title = label->name;
    if (strcmp(label->place, label->name) == 0)
        label->place = "";
    if (label->language && !strstr(label->name, label->place) &&
        homonyms_needs_file(&labels->homonyms, label->name)) {
        AUTO_FREE char *title = xformat("%s (%s)", label->name, label->place);
        label->title = string_pool_keep(&labels->strings, title);
    }
}

uint32_t labels_add(struct labels *labels, struct label label)
{
    AUTO_FREE char *path = text_printable(labels->are_folded ? "" : label.binary);
    uint32_t binary = string_pool_number(&labels->strings, path);
    uint32_t name = add_name(labels, &label);
    uint32_t home = binary * LANGUAGES + (labels->are_folded ? LANGUAGE_NONE : label.language);
    uint32_t number = map_intern(&labels->numbers, map_pair(home, name), labels->all.count);
    if (number < labels->all.count)
        return number;
    const char **strings = labels->strings.strings.items;
    vector_push(&labels->all,
                (struct label){label.kind, strings[name], strings[binary], strlen(strings[name]),
                               strlen(path), label.is_state, label.language});
    name_for_people(labels, vector_last(&labels->all));
    return number;
}

uint32_t labels_add_function(struct labels *labels, const struct profile *profile,
                             uint32_t function)
{
    const struct profile_function *named = &profile->functions.items[function];
    const struct profile_binary *binary = &profile->binaries.items[named->binary];
    enum label_kind kind = binary->kind == PROFILE_BINARY_KERNEL ? LABEL_KERNEL : LABEL_FUNCTION;
    if (!labels->knows_homonyms)
        homonyms_learn(&labels->homonyms, profile);
    labels->knows_homonyms = true;
    return labels_add(labels, (struct label){kind, named->name, binary->path,
                                             .is_state = binary->holds_states,
                                             .language = binary_source_language(binary)});
}

PRINTF_LIKE(3)
static uint32_t add_marker(struct labels *labels, enum label_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *name = xvformat(format, arguments);
    va_end(arguments);
    return labels_add(labels, (struct label){kind, name, ""});
}

size_t labels_add_markers(struct labels *labels, const struct profile *profile,
                          const struct profile_sample *sample, bool shows_tasks,
                          uint32_t markers[LABELS_MAX_MARKERS])
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    size_t count = 0;
    if (shows_tasks) {
        markers[count++] = add_marker(labels, LABEL_TASK, "[process %" PRIu32 ": %s]", thread->pid,
                                      thread->process_name);
        markers[count++] =
            add_marker(labels, LABEL_TASK, "[thread %" PRIu32 ": %s]", thread->tid, thread->name);
    }
    if (sample->ending != PROFILE_WHOLE)
        markers[count++] = add_marker(labels, LABEL_BROKEN, "[broken: %s]",
                                      profile->endings.items[sample->ending].reason);
    return count;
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
    homonyms_deinit(&labels->homonyms);
}
