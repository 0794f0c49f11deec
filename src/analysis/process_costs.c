#include "analysis/process_costs.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"

enum { LONGEST_FULL_CAPTION = 48 };

static int compare_costs(const void *left, const void *right)
{
    const struct process_cost *a = left, *b = right;
    return COMPARE(b->weight, a->weight)
               ?: COMPARE(a->process.start_ns, b->process.start_ns)
               ?: COMPARE(a->process.pid, b->process.pid);
}

/* By thread: its row. Threads whose process the profile lacks get one for each ID. */
static uint32_t *add_rows(struct process_costs *costs, const struct profile *profile)
{
    VECTOR_EACH(process, &profile->processes)
        vector_push(&costs->all, (struct process_cost){*process});
    AUTO(map_deinit) struct map by_pid = {0};
    uint32_t *rows = xcalloc(profile->threads.count, sizeof *rows);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        struct process_cost bare = {
            {thread->pid, 0, thread->process_name, "", "", "", .exit_status = -1}};
        rows[i] = thread->process ? thread->process - 1
                                  : vector_intern(&costs->all, &by_pid, thread->pid, bare);
    }
    return rows;
}

/* The empty word stands for the process itself. */
static uint64_t word_key(const struct profile_process *process, const char *word)
{
    return hash_mix(hash_text(process->name), hash_text(word));
}

static void count_words(struct map *counts, const struct profile_process *process)
{
    AUTO(map_deinit) struct map seen = {0};
    AUTO_FREE char *words = xformat(" %s", process_caption(process));
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        uint64_t key = word_key(process, word);
        if (map_get(&seen, key) == MAP_ABSENT)
            map_set(counts, key, map_intern(counts, key, 0) + 1);
        map_set(&seen, key, true);
    }
}

void process_costs_init(struct process_costs *costs, const struct selection *selection)
{
    *costs = (struct process_costs){0};
    AUTO_FREE uint32_t *rows = add_rows(costs, selection->profile);
    VECTOR_EACH(sample, &selection->profile->samples)
        if (selection_keeps(selection, sample))
            costs->all.items[rows[sample->thread]].weight += sample->weight;
    VECTOR_EACH(cost, &costs->all)
        count_words(&costs->word_counts, &cost->process);
    if (filter_is_choosy(selection->filter))
        vector_keep_if(cost, &costs->all, cost->weight);
    vector_sort(&costs->all, compare_costs);
}

void process_costs_deinit(struct process_costs *costs)
{
    vector_deinit(&costs->all);
    map_deinit(&costs->word_counts);
}

const char *process_caption(const struct profile_process *process)
{
    return *process->title ? process->title : *process->command ? process->command : process->name;
}

char *process_brief(const struct process_costs *costs, const struct profile_process *process)
{
    char *words = xstrdup(process_caption(process)), *rest = words;
    if (strlen(words) <= LONGEST_FULL_CAPTION)
        return words;
    uint32_t namesakes = map_get(&costs->word_counts, word_key(process, ""));
    const char *program = text_base_name(strsep(&rest, " "));
    struct buffer brief = {0};
    buffer_bytes(&brief, program, strlen(program));
    bool was_common = false;
    for (const char *word; (word = strsep(&rest, " "));) {
        uint32_t count = map_get(&costs->word_counts, word_key(process, word));
        bool is_common = count > 1 && count > namesakes / 2;
        const char *shown = is_common ? "…" : word;
        if (!is_common || !was_common) {
            buffer_bytes(&brief, " ", 1);
            buffer_bytes(&brief, shown, strlen(shown));
        }
        was_common = is_common;
    }
    buffer_string(&brief, "");
    free(words);
    return (char *)brief.bytes;
}
