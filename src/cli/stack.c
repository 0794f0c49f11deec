#include <errno.h>

#include "base/output.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "cli/runner.h"
#include "linux/rlimits.h"
#include "snapshot/core.h"
#include "snapshot/live.h"
#include "snapshot/print.h"

enum { OPTION_JSON = 256, OPTION_SYSROOT, OPTION_FRAMES };

struct options {
    VECTOR(const char *) sysroots;
    const char *core_path;
    pid_t pid;
    enum frames_shown frames;
    bool is_json, are_frames_given;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    struct stat status;
    switch (key) {
    case 'p':
    case ARGP_KEY_ARG:
        if (options->pid || options->core_path)
            message_usage_error(state, "give only one process or one core");
        if (key == 'p')
            options->pid = runner_parse_pid(argument, state);
        else
            options->core_path = argument;
        return 0;
    case OPTION_JSON:
        options->is_json = true;
        return 0;
    case OPTION_FRAMES:
        options->frames =
            argument_choice(state, "kind of frames", argument, frames_shown_names, FRAMES_CHOICES);
        options->are_frames_given = true;
        return 0;
    case OPTION_SYSROOT:
        if (stat(argument, &status) != 0 || !S_ISDIR(status.st_mode))
            message_usage_error(state, "--sysroot takes a folder, and '%s' is none", argument);
        vector_push(&options->sysroots, argument);
        return 0;
    case ARGP_KEY_END:
        if (!options->pid && !options->core_path)
            message_usage_error(state, "give a process with -p, or a core");
        if (options->pid && options->sysroots.count)
            message_usage_error(state, "--sysroot is for a core; a process has its binaries");
        vector_push(&options->sysroots, NULL);
        if (!options->are_frames_given)
            options->frames = options->is_json ? FRAMES_ALL : FRAMES_MIXED;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void show_note(void *context, const char *text)
{
    (void)context;
    message("%s", text);
}

static struct error *read_core(struct snapshot *snapshot, const struct options *options,
                               struct namer_listener listener)
{
    const char *path = options->core_path;
    struct error *error = snapshot_of_core(snapshot, path, options->sysroots.items, listener);
    bool may_be_pid = error && error->code == ENOENT && !path[strspn(path, "0123456789")];
    return may_be_pid ? error_advise(error, "for a process, use '-p %s'", path) : error;
}

static struct error *show_stacks(const struct options *options)
{
    struct namer_listener listener = {.note = show_note};
    AUTO(snapshot_deinit) struct snapshot snapshot = {0};
    rlimits_raise_descriptors();
    TRY(options->pid ? snapshot_of_process(&snapshot, options->pid, listener)
                     : read_core(&snapshot, options, listener));
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, NULL, 0));
    (options->is_json ? snapshot_print_json : snapshot_print_text)(output.stream, &snapshot,
                                                                   options->frames);
    return output_commit(&output);
}

int command_stack(int argc, char **argv)
{
    static const struct argp_option flags[] = {
        {"pid", 'p', "PID", 0, "A running process, which is neither stopped nor woken"},
        {"sysroot", OPTION_SYSROOT, "FOLDER", 0,
         "Look here first for a core's binaries, by their paths or their names; may be repeated"},
        INPUT_FRAMES_OPTION(OPTION_FRAMES),
        {"json", OPTION_JSON, 0, 0, "Write JSON, with each thread by itself"},
        {0},
    };
    static const struct argp argp = {
        flags, parse, "-p PID\nCORE",
        "Show the stack of every thread of a process or of a core, and what each waits for.\v"
        "Examples:\n"
        "  backstay stack -p $(pidof my-server)\n"
        "  backstay stack --sysroot ./release core.1234"};
    AUTO_FREE struct options options = {0};
    command_parse(&argp, argc, argv, 0, &options);
    return message_outcome(show_stacks(&options));
}
