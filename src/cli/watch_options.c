#include "cli/watch_options.h"

#include <strings.h>

#include "analysis/figures.h"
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
     "Allocations, the peak and leaks: all, or a sample of small blocks every BYTES (default: "
     "4096)"},
    {"locks", OPTION_FIRST_TOPIC + LEDGER_LOCKS, 0, 0,
     "Time waited for mutexes, read-write locks, conditions and semaphores"},
    {"io", OPTION_FIRST_TOPIC + LEDGER_IO, 0, 0, "Time and bytes of reads and writes, by file"},
    {0},
};

const struct argp watch_options_argp = {flags, parse};

static void show_heap(const uint64_t *sums, bool is_sampled, uint64_t heap_count)
{
    AUTO_FREE char *peak = heap_count > 1
                               ? xformat("peaks of %s programs", figure_count(heap_count).text)
                               : xstrdup("peak");
    message("heap%s: %s in %s allocation%s, %s at the %s, %s never freed",
            is_sampled ? " (sampled)" : "", figure_size(sums[WATCH_BYTES]).text,
            figure_count(sums[WATCH_COUNT]).text, plural(sums[WATCH_COUNT]),
            figure_size(sums[WATCH_PEAK_BYTES]).text, peak,
            figure_size(sums[WATCH_LIVE_BYTES]).text);
}

static void show_locks(const uint64_t *sums)
{
    message("locks: %s in %s wait%s", figure_duration(sums[WATCH_WAIT]).text,
            figure_count(sums[WATCH_COUNT]).text, plural(sums[WATCH_COUNT]));
}

static void show_io(const uint64_t *sums)
{
    message("I/O: %s and %s in %s call%s", figure_size(sums[WATCH_BYTES]).text,
            figure_duration(sums[WATCH_WAIT]).text, figure_count(sums[WATCH_COUNT]).text,
            plural(sums[WATCH_COUNT]));
}

void watch_options_show_totals(const struct watch_plan *plan, const struct watch_totals *totals)
{
    if (watch_plan_has(plan, LEDGER_HEAP))
        show_heap(totals->of[LEDGER_HEAP], plan->heap_interval > 1, totals->heap_count);
    if (watch_plan_has(plan, LEDGER_LOCKS))
        show_locks(totals->of[LEDGER_LOCKS]);
    if (watch_plan_has(plan, LEDGER_IO))
        show_io(totals->of[LEDGER_IO]);
    if (totals->warning)
        message("%s", totals->warning);
}
