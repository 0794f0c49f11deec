#include "count/count.h"

#include "analysis/words/figures.h"
#include "arch/translator_models.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/count_files.h"
#include "cli/message.h"
#include "cli/runner.h"

enum { DEFAULT_CONTEXTS = 4000000 };
enum { OPTION_FIXED_RANDOM = 256, OPTION_RANDOM_ADDRESSES, OPTION_CPU, OPTION_MAX_CONTEXTS };

struct options {
    struct count_options count;
    struct callgrind_options callgrind;
    const char *path; /* of the profile, or NULL */
};

static struct buffer log_text;

static void tell_log(const char *text)
{
    AUTO_FREE char *line = text_printable(text);
    buffer_bytes(&log_text, line, strlen(line));
    buffer_bytes(&log_text, "\n", 1);
}

static enum cpu_model parse_model(const char *argument, const struct argp_state *state)
{
    message_check_usage(state, count_check_machine());
    for (enum cpu_model model = 0; model < CPU_MODELS; model++)
        if (host_cpu_models[model] && strcmp(argument, host_cpu_models[model]) == 0)
            return model;
    message_usage_error(state, "--cpu takes %s, %s, %s or %s, not '%s'",
                        host_cpu_models[CPU_BASIC] ?: "", host_cpu_models[CPU_USUAL] ?: "",
                        host_cpu_models[CPU_LATEST] ?: "", host_cpu_models[CPU_NATIVE], argument);
}

static uint32_t parse_contexts(const char *argument, const struct argp_state *state)
{
    char *end;
    long count = strtol(argument, &end, 10);
    if (*end || count < 1 || count > COUNTS_MOST_CONTEXTS)
        message_usage_error(state, "--max-contexts takes a whole number from 1 to %d, not '%s'",
                            COUNTS_MOST_CONTEXTS, argument);
    return count;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    struct count_settings *settings = &options->count.settings;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->callgrind;
        return 0;
    case 'o':
        options->path = runner_parse_path(argument, state);
        return 0;
    case OPTION_FIXED_RANDOM:
        settings->fixes_random = true;
        return 0;
    case OPTION_RANDOM_ADDRESSES:
        settings->fixes_addresses = false;
        return 0;
    case OPTION_CPU:
        settings->cpu_model = parse_model(argument, state);
        return 0;
    case OPTION_MAX_CONTEXTS:
        settings->most_contexts = parse_contexts(argument, state);
        return 0;
    case ARGP_KEY_ARGS:
        options->count.argv = state->argv + state->next;
        return 0;
    case ARGP_KEY_NO_ARGS:
        message_usage_error(state, "give a command to run");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void tell_totals(const struct count_options *options, const struct count_result *result)
{
    const struct count_totals *totals = &result->totals;
    AUTO_FREE char *conditions = count_describe(&options->settings);
    AUTO_FREE char *text =
        xformat("%s instruction%s and %s call%s in %zu thread%s, in %.2f s; with %s",
                figure_count(totals->events[COUNT_INSTRUCTIONS]).text,
                plural(totals->events[COUNT_INSTRUCTIONS]), figure_count(totals->calls).text,
                plural(totals->calls), result->thread_count, plural(result->thread_count),
                (double)result->duration_ns / SECOND, conditions);
    options->observer.warning(text);
}

static struct error *conclude(const struct options *options, struct guarded_file *profile,
                              const struct count_result *result)
{
    const struct callgrind_options *callgrind = &options->callgrind;
    if (profile)
        TRY(runner_finish_file(profile));
    if (callgrind->output_pattern)
        TRY(count_files_write(callgrind, result,
                              profile ? output_descriptor_path(fileno(profile->copy)).text
                                      : profile_writer_path(result->writer)));
    if (!callgrind->is_quiet)
        tell_totals(&options->count, result);
    buffer_string(&log_text, "");
    if (callgrind->log_pattern)
        return count_files_write_log(callgrind, result, (const char *)log_text.bytes);
    if (profile && !callgrind->is_quiet)
        runner_show_next_step(profile->path, NULL);
    return NULL;
}

static struct error *count(struct options *options, int *status)
{
    TRY(count_check_machine());
    TRY(count_files_check(&options->callgrind));
    if (options->callgrind.log_pattern)
        options->count.observer.warning = tell_log;
    struct guarded_file file = {.path = options->path ?: DEFAULT_PROFILE};
    struct guarded_file *profile =
        options->path || !options->callgrind.output_pattern ? &file : NULL;
    struct count_result result = {.status = -1};
    struct error *error =
        profile ? runner_open_file(profile, profile->path, &profile_file_kind) : NULL;
    error = error ?: count_run(&options->count, profile, &result);
    int status_so_far = result.status;
    if (!error && (error = conclude(options, profile, &result)))
        status_so_far = -1;
    if (!error && result.refusal) {
        error = result.refusal;
        result.refusal = NULL;
    } else if (status_so_far >= 0) {
        *status = status_so_far;
    }
    count_result_deinit(&result);
    guarded_file_deinit(&file);
    return error;
}

int command_count(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"output", 'o', "FILE", 0,
         "Write the profile to FILE (default: " DEFAULT_PROFILE "); an existing profile is kept as "
         "FILE.old",
         1},
        {"fixed-random", OPTION_FIXED_RANDOM, 0, 0,
         "Give the program the same random bytes in each run; never for one that makes real keys"},
        {"random-addresses", OPTION_RANDOM_ADDRESSES, 0, 0, "Put its memory elsewhere in each run"},
        {"cpu", OPTION_CPU, "MODEL", 0,
         "The processor that it sees: x86-64-v2, x86-64-v3 (default), x86-64-v4 or native"},
        {"max-contexts", OPTION_MAX_CONTEXTS, "N", 0,
         "Make room for N contexts (default: 4000000)"},
        {0},
    };
    static const struct argp_child children[] = {{&callgrind_options_parser}, {0}};
    static const struct argp argp = {
        flags, parse, "-- COMMAND [ARGUMENT...]",
        "Run a program, and count every instruction and call in all its threads and children.\v"
        "Ends as the program does; exits with 125 if backstay itself fails.\n\n"
        "Examples:\n"
        "  backstay count -- gzip -k notes.txt\n"
        "  backstay count --cache-sim=yes --toggle-collect='parse*' -- ./my-program",
        children};
    struct options options = {
        .count.settings = {DEFAULT_CONTEXTS, CPU_USUAL, .fixes_addresses = true,
                           .follows_exec = true, .collects_at_start = true,
                           .instruments_at_start = true,
                           .caches = {{32 << 10, 8, 64}, {32 << 10, 8, 64}, {8 << 20, 16, 64}}},
        .count.observer = runner_observer,
        .callgrind = {&options.count, .style = callgrind_usual_style},
    };
    argp_err_exit_status = memory_failure_status = STATUS_RUNNER_ERROR;
    command_parse(&argp, argc, argv, ARGP_IN_ORDER, &options);
    int status = STATUS_RUNNER_ERROR;
    message_outcome(count(&options, &status));
    vector_deinit(&options.count.toggles.all);
    buffer_deinit(&log_text);
    return runner_end(status);
}
