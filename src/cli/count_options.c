#include "cli/count_options.h"

#include "cli/message.h"

enum {
    OPTION_TOOL = 512,
    OPTION_TOGGLE_COLLECT,
    OPTION_COLLECT_AT_START,
    OPTION_INSTRUMENT_AT_START,
    OPTION_CACHES,
    OPTION_BRANCHES,
    OPTION_CODE_CACHE, /* these three are in the order of enum count_cache */
    OPTION_DATA_CACHE,
    OPTION_LAST_CACHE,
    OPTION_CHILDREN,
    OPTION_SEPARATE_THREADS,
    OPTION_OUTPUT,
    OPTION_LOG,
    OPTION_COMBINE_DUMPS,
    OPTION_COMPRESS_STRINGS,
    OPTION_DUMP_LINE,
    OPTION_DUMP_INSTRUCTION,
    OPTION_ERROR_STATUS,
    OPTION_SCHEDULER,
    OPTION_COMPRESS_POSITIONS,
    OPTION_FIRST_ABSENT, /* and those after it: features that can only be off */
};

#define SWITCH "yes|no"
#define CACHE  "SIZE,WAYS,LINE"

static const struct argp_option flags[] = {
    {0, 0, 0, 0, "What to count, with Callgrind's options:", 2},
    {"toggle-collect", OPTION_TOGGLE_COLLECT, "FUNCTION", 0,
     "Count only within calls of the functions that match; may be repeated"},
    {"collect-atstart", OPTION_COLLECT_AT_START, SWITCH, 0,
     "Whether each thread starts out counting"},
    {"instr-atstart", OPTION_INSTRUMENT_AT_START, SWITCH, 0,
     "With no, wait for CALLGRIND_START_INSTRUMENTATION"},
    {"trace-children", OPTION_CHILDREN, SWITCH, 0, "Go on counting after an exec (default: yes)"},
    {"cache-sim", OPTION_CACHES, SWITCH, 0, "Simulate caches"},
    {"simulate-cache", 0, 0, OPTION_ALIAS | OPTION_HIDDEN},
    {"branch-sim", OPTION_BRANCHES, SWITCH, 0, "Simulate branch prediction"},
    {"I1", OPTION_CODE_CACHE, CACHE, 0, "The first cache for code (default: 32768,8,64)"},
    {"D1", OPTION_DATA_CACHE, CACHE, 0, "The first cache for data (default: 32768,8,64)"},
    {"LL", OPTION_LAST_CACHE, CACHE, 0, "The last cache (default: 8388608,16,64)"},
    {0, 0, 0, 0, "In the place of Callgrind:", 3},
    {"tool", OPTION_TOOL, "callgrind", 0,
     "Write callgrind.out.PID, and tell a program that asks that it runs on Valgrind"},
    {"callgrind-out-file", OPTION_OUTPUT, "FILE", 0,
     "Write Callgrind's format, and a profile only with -o; %p is the process's ID"},
    {"separate-threads", OPTION_SEPARATE_THREADS, SWITCH, 0, "Write such a file for each thread"},
    {"combine-dumps", OPTION_COMBINE_DUMPS, SWITCH, 0, "Write all of a process's parts to one"},
    {"dump-line", OPTION_DUMP_LINE, SWITCH, 0, "Give costs by line (default: yes)"},
    {"dump-instr", OPTION_DUMP_INSTRUCTION, SWITCH, 0, "Give costs by instruction"},
    {"compress-strings", OPTION_COMPRESS_STRINGS, SWITCH, 0, "Spell each name once (default: yes)"},
    {"log-file", OPTION_LOG, "FILE", 0, "Write notes and totals there, and not to standard error"},
    {"quiet", 'q', 0, 0, "Leave out the totals"},
    {"verbose", 'v', 0, OPTION_HIDDEN},
    {"error-exitcode", OPTION_ERROR_STATUS, "N", OPTION_HIDDEN},
    {"fair-sched", OPTION_SCHEDULER, "HOW", OPTION_HIDDEN},
    {"compress-pos", OPTION_COMPRESS_POSITIONS, SWITCH, OPTION_HIDDEN},
    {"collect-jumps", OPTION_FIRST_ABSENT, SWITCH, OPTION_HIDDEN},
    {"collect-bus", OPTION_FIRST_ABSENT + 1, SWITCH, OPTION_HIDDEN},
    {"collect-systime", OPTION_FIRST_ABSENT + 2, SWITCH, OPTION_HIDDEN},
    {"simulate-wb", OPTION_FIRST_ABSENT + 3, SWITCH, OPTION_HIDDEN},
    {"simulate-hwpref", OPTION_FIRST_ABSENT + 4, SWITCH, OPTION_HIDDEN},
    {"cacheuse", OPTION_FIRST_ABSENT + 5, SWITCH, OPTION_HIDDEN},
    {"vgdb", OPTION_FIRST_ABSENT + 6, SWITCH, OPTION_HIDDEN},
    {0},
};

/* NULL if the key is none of these. */
static const char *name_of(int key)
{
    for (size_t i = 0; key && i < COUNT_OF(flags); i++)
        if (flags[i].key == key)
            return flags[i].name;
    return NULL;
}

static bool parse_switch(int key, const char *argument, const struct argp_state *state)
{
    if (strcmp(argument, "yes") != 0 && strcmp(argument, "no") != 0)
        message_usage_error(state, "--%s takes yes or no, not '%s'", name_of(key), argument);
    return *argument == 'y';
}

static struct cache_shape parse_cache(int key, const char *argument, const struct argp_state *state)
{
    enum { SHORTEST_LINE = 16, LONGEST_LINE = 4096, LARGEST = 1 << 30 };
    unsigned long numbers[3] = {0};
    char *rest = (char *)argument;
    for (size_t i = 0; i < COUNT_OF(numbers) && (i == 0 || *rest == ','); i++)
        numbers[i] = strtoul(rest + (i > 0), &rest, 10);
    unsigned long size = numbers[0], ways = numbers[1], line = numbers[2];
    bool is_sound = !*rest && size && size <= LARGEST && ways && ways <= COUNTS_MOST_WAYS &&
                    line >= SHORTEST_LINE && line <= LONGEST_LINE && powerof2(line) &&
                    size % (ways * line) == 0 && powerof2(size / (ways * line));
    if (!is_sound)
        message_usage_error(
            state,
            "--%s takes " CACHE " such as 32768,8,64, not '%s'; the line (16 to 4096) and "
            "the number of sets are powers of two, and there are at most 4096 ways and 1 GB",
            name_of(key), argument);
    return (struct cache_shape){size, ways, line};
}

/* NULL unless the option is a plain switch. */
static bool *switch_of(struct callgrind_options *options, int key)
{
    struct count_settings *settings = &options->count->settings;
    static bool unheeded;
    bool *const switches[OPTION_FIRST_ABSENT - OPTION_TOOL] = {
        [OPTION_COLLECT_AT_START - OPTION_TOOL] = &settings->collects_at_start,
        [OPTION_INSTRUMENT_AT_START - OPTION_TOOL] = &settings->instruments_at_start,
        [OPTION_CACHES - OPTION_TOOL] = &settings->simulates_caches,
        [OPTION_BRANCHES - OPTION_TOOL] = &settings->simulates_branches,
        [OPTION_CHILDREN - OPTION_TOOL] = &settings->follows_exec,
        [OPTION_SEPARATE_THREADS - OPTION_TOOL] = &options->separates_threads,
        [OPTION_COMBINE_DUMPS - OPTION_TOOL] = &options->combines_dumps,
        [OPTION_COMPRESS_STRINGS - OPTION_TOOL] = &options->style.numbers_names,
        [OPTION_DUMP_LINE - OPTION_TOOL] = &options->style.has_lines,
        [OPTION_DUMP_INSTRUCTION - OPTION_TOOL] = &options->style.has_addresses,
        [OPTION_COMPRESS_POSITIONS - OPTION_TOOL] = &unheeded, /* readers take either */
    };
    return (size_t)(key - OPTION_TOOL) < COUNT_OF(switches) ? switches[key - OPTION_TOOL] : NULL;
}

static void conclude(struct callgrind_options *options)
{
    struct count_options *count = options->count;
    if (count->toggles.all.count && !options->has_collect_at_start)
        count->settings.collects_at_start = false;
    if (count->settings.poses_as_valgrind && !options->output_pattern)
        options->output_pattern = "callgrind.out.%p";
    count->separates_threads = options->separates_threads || options->output_pattern;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct callgrind_options *options = state->input;
    struct count_settings *settings = &options->count->settings;
    options->has_collect_at_start |= key == OPTION_COLLECT_AT_START;
    if (switch_of(options, key))
        *switch_of(options, key) = parse_switch(key, argument, state);
    else if (key >= OPTION_CODE_CACHE && key <= OPTION_LAST_CACHE)
        settings->caches[key - OPTION_CODE_CACHE] = parse_cache(key, argument, state);
    else if (key == OPTION_TOGGLE_COLLECT)
        vector_push(&options->count->toggles.all, (struct toggle){argument});
    else if (key == OPTION_TOOL && strcmp(argument, "callgrind") != 0)
        message_usage_error(state, "count stands in for Callgrind, and not for --tool=%s",
                            argument);
    else if (key == OPTION_TOOL)
        settings->poses_as_valgrind = true;
    else if (key == OPTION_OUTPUT || key == OPTION_LOG)
        *(key == OPTION_LOG ? &options->log_pattern : &options->output_pattern) = argument;
    else if (key == 'q')
        options->is_quiet = true;
    else if (key == ARGP_KEY_SUCCESS)
        conclude(options);
    else if (!name_of(key))
        return ARGP_ERR_UNKNOWN;
    else if (key >= OPTION_FIRST_ABSENT && strcmp(argument, "no") != 0)
        message_usage_error(state, "count does not have Callgrind's --%s=%s", name_of(key),
                            argument);
    return 0;
}

const struct argp callgrind_options_parser = {flags, parse};
