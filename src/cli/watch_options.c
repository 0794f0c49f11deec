#include "cli/watch_options.h"

#include <strings.h>

#include "analysis/trust/blind_spots.h"
#include "analysis/words/figures.h"
#include "base/text.h"
#include "cli/message.h"

enum { OPTION_FIRST_TOPIC = 512, LONGEST_HEAP_INTERVAL = 1 << 30 };

static uint32_t parse_interval(const char *argument, const struct argp_state *state)
{
    if (!argument)
        return WATCH_DEFAULT_HEAP_INTERVAL;
    if (strcasecmp(argument, "exact") == 0)
        return 1;
    char *end;
    long bytes = strtol(argument, &end, 10);
    if (*end || bytes < 1 || bytes > LONGEST_HEAP_INTERVAL)
        message_usage_error(state, "--heap takes 'exact', or bytes from 1 to %d, not '%s'",
                            LONGEST_HEAP_INTERVAL, argument);
    return bytes;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct watch_plan *plan = state->input;
    if (key < OPTION_FIRST_TOPIC || key >= OPTION_FIRST_TOPIC + LEDGER_TOPICS)
        return ARGP_ERR_UNKNOWN;
    enum ledger_topic topic = key - OPTION_FIRST_TOPIC;
    watch_plan_add(plan, topic);
    if (topic == LEDGER_HEAP)
        plan->heap_interval = parse_interval(argument, state);
    return 0;
}

static const struct argp_option flags[] = {
    {.doc = "Beside the samples, by a preloaded agent:"},
    {"heap", OPTION_FIRST_TOPIC + LEDGER_HEAP, "exact|BYTES", OPTION_ARG_OPTIONAL,
     "Allocations, the peak, leaks and mappings: all, or a sample of small blocks every BYTES "
     "(default: 4096)"},
    {"locks", OPTION_FIRST_TOPIC + LEDGER_LOCKS, 0, 0,
     "Time waited for locks, and who held them; and apart from that, for conditions and signals"},
    {"io", OPTION_FIRST_TOPIC + LEDGER_IO, 0, 0, "Time and bytes of reads and writes, by file"},
    {0},
};

const struct argp watch_options_argp = {flags, parse};

static struct figure size_or(uint64_t bytes, struct figure none)
{
    return bytes ? figure_size(bytes) : none;
}

static void show_heap(const struct watch_totals *totals, bool is_sampled)
{
    const uint64_t *sums = totals->of[LEDGER_ALLOCATION];
    const char *heading = is_sampled ? "heap (sampled)" : "heap";
    if (!sums[WATCH_COUNT]) {
        message("%s: no allocation seen", heading);
        return;
    }
    AUTO_FREE char *peak = totals->heap_count > 1 ? xformat("peaks of %s programs",
                                                            figure_count(totals->heap_count).text)
                                                  : xstrdup("peak");
    message("%s: %s in %s allocation%s, %s at the %s, %s%s", heading,
            figure_size(sums[WATCH_BYTES]).text, figure_count(sums[WATCH_COUNT]).text,
            plural(sums[WATCH_COUNT]), figure_size(sums[WATCH_PEAK_BYTES]).text, peak,
            size_or(sums[WATCH_LIVE_BYTES], (struct figure){"no leak seen"}).text,
            sums[WATCH_LIVE_BYTES] ? " never freed" : "");
}

static void show_mappings(const uint64_t *sums)
{
    if (sums[WATCH_BYTES])
        message("  and %s mapped", figure_size(sums[WATCH_BYTES]).text);
}

static void show_waits(const char *heading, const uint64_t *sums)
{
    if (sums[WATCH_COUNT])
        message("%s: %s in %s wait%s", heading, figure_duration(sums[WATCH_WAIT]).text,
                figure_count(sums[WATCH_COUNT]).text, plural(sums[WATCH_COUNT]));
    else
        message("%s: no wait seen", heading);
}

static void show_io(const uint64_t *sums)
{
    if (sums[WATCH_COUNT])
        message("I/O: %s and %s in %s call%s",
                size_or(sums[WATCH_BYTES], (struct figure){"no bytes seen"}).text,
                figure_duration(sums[WATCH_WAIT]).text, figure_count(sums[WATCH_COUNT]).text,
                plural(sums[WATCH_COUNT]));
    else
        message("I/O: no call seen");
}

static void show_topic(const struct watch_plan *plan, enum ledger_topic topic,
                       const struct watch_totals *totals)
{
    if (topic == LEDGER_HEAP) {
        show_heap(totals, plan->heap_interval > 1);
        show_mappings(totals->of[LEDGER_MAPPING]);
    } else if (topic == LEDGER_LOCKS) {
        show_waits("locks", totals->of[LEDGER_WAIT]);
        if (totals->of[LEDGER_CONDITION][WATCH_COUNT])
            show_waits("conditions", totals->of[LEDGER_CONDITION]);
    } else {
        show_io(totals->of[LEDGER_TRANSFER]);
    }
    const struct watch_metric *first = watch_plan_metrics(&(struct watch_plan){{topic}, 1}).all[0];
    struct profile_metric metric = watch_plan_describe(plan, first);
    AUTO_FREE char *unseen = blind_spots_text(&metric);
    message("  out of sight: %s", unseen);
}

void watch_options_show_totals(const struct watch_plan *plan, const struct watch_totals *totals)
{
    for (size_t i = 0; i < plan->count; i++)
        show_topic(plan, plan->topics[i], totals);
    if (totals->warning)
        message("%s", totals->warning);
}
