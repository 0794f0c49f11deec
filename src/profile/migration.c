#include "profile/migration.h"

#define IS_AMONG(name, ...) is_among(name, (const char *const[]){__VA_ARGS__, NULL})

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

static enum metric_quantity quantity_of(const char *name)
{
    if (IS_AMONG(name, "alloc-bytes", "allocs", "peak-bytes", "leaked-bytes", "leaks"))
        return QUANTITY_HEAP;
    if (IS_AMONG(name, "lock-wait", "lock-calls"))
        return QUANTITY_LOCKS;
    if (IS_AMONG(name, "io-wait", "io-bytes", "io-calls"))
        return QUANTITY_IO;
    if (IS_AMONG(name, "wall"))
        return QUANTITY_WALL_TIME;
    return IS_AMONG(name, "samples") ? QUANTITY_CPU_PERIODS : QUANTITY_OTHER;
}

static void describe_metric(struct profile_metric *metric)
{
    const char *name = metric->name;
    bool is_level = IS_AMONG(name, "peak-bytes", "leaked-bytes", "leaks");
    bool is_sum = IS_AMONG(name, "alloc-bytes", "allocs", "lock-wait", "lock-calls", "io-wait",
                           "io-bytes", "io-calls");
    bool is_wall = IS_AMONG(name, "wall");
    metric->method = is_level || is_sum ? METHOD_SUMMED : METHOD_SAMPLED;
    metric->merge = IS_AMONG(name, "peak-bytes") ? MERGE_MAXIMUM : MERGE_SUM;
    metric->times = is_wall ? TIMES_SPAN : is_sum ? TIMES_INTERVAL : TIMES_MOMENT;
    metric->quantity = quantity_of(name);
    metric->counts_work = metric->unit == UNIT_BYTES ||
                          (metric->unit == UNIT_COUNT && metric->method == METHOD_SUMMED) ||
                          IS_AMONG(name, "calls", "instructions", "branches", "branch-instructions",
                                   "page-faults", "minor-faults");
}

/* What follows the stem in an event's name, such as ":u"; NULL if it is another event's. */
static const char *modifiers_after(const char *stem, const char *name)
{
    size_t length = strcspn(name, ":");
    return length == strlen(stem) && strncmp(name, stem, length) == 0 ? name + length : NULL;
}

/* The first count of instructions, and the cycles that have the same modifiers. */
static void describe_ipc(struct profile *profile)
{
    const char *wanted = NULL;
    VECTOR_EACH(metric, &profile->metrics)
        if (!wanted && (wanted = modifiers_after("instructions", metric->name)))
            metric->quantity = QUANTITY_INSTRUCTIONS;
    VECTOR_EACH(metric, &profile->metrics) {
        const char *found =
            modifiers_after("cycles", metric->name) ?: modifiers_after("cpu-cycles", metric->name);
        if (wanted && found && strcmp(found, wanted) == 0)
            metric->quantity = QUANTITY_CYCLES;
    }
}

/* `merge` put "; " between the texts of its runs. A command is quoted as for a shell. */
static void split(struct profile *profile, enum profile_list list, const char *text)
{
    while (*text) {
        const char *end = text;
        for (bool is_quoted = false; *end && (is_quoted || *end != ';'); end++) {
            is_quoted ^= *end == '\'';
            end += *end == '\\' && !is_quoted && end[1];
        }
        AUTO_FREE char *item = xformat("%.*s", (int)(end - text), text);
        vector_push(&profile->merged[list], string_pool_keep(&profile->strings, item));
        text = end + strspn(end, "; ");
    }
}

void migration_describe(struct profile *profile)
{
    struct profile_origin *origin = &profile->origin;
    origin->hides_breaks = origin->command_is_path = IS_AMONG(origin->sampler, "folded");
    origin->is_tick_bound = IS_AMONG(origin->sampler, "signal");
    origin->has_call_sites = profile->tracing.hooks;
    VECTOR_EACH(metric, &profile->metrics)
        describe_metric(metric);
    describe_ipc(profile);
    if (profile->tracing.hooks) {
        profile->metrics.items[0] = metric_calls;
        if (profile->metrics.count > 1)
            profile->metrics.items[1] = metric_call_time;
    }
    VECTOR_EACH(binary, &profile->binaries)
        binary->holds_states = IS_AMONG(binary->path, "[state]");
    for (enum profile_list list = 0; list < PROFILE_LISTS && !origin->command_is_path; list++)
        split(profile, list, profile_list_text(profile, list));
}
