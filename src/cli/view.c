#include "cli/command.h"
#include "cli/input.h"
#include "cli/message.h"
#include "profile/writer.h"
#include "view/terminal.h"
#include "view/viewer.h"

static error_t parse(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    if (key != ARGP_KEY_INIT)
        return ARGP_ERR_UNKNOWN;
    state->child_inputs[0] = state->child_inputs[1] = state->input;
    return 0;
}

static struct error *run(struct input *input)
{
    struct error *error = terminal_check();
    if (error)
        return error_advise(error, "'backstay report' prints a profile as text");
    TRY(input_load(input, PROFILE_WITHOUT_TIMELINE));
    return viewer_run(&input->profile, &input->filter, &input->originals);
}

int command_view(int argc, char **argv)
{
    static const struct argp argp = {
        NULL, parse, "[FILE]",
        "Explore a profile in the terminal: flame graphs, tables, callers, source and assembly. "
        "FILE defaults to " DEFAULT_PROFILE ". The key ? lists the keys."
        "\vExamples:\n  backstay view\n  backstay view --thread worker --time 2-5",
        input_parsers_with_originals};
    AUTO(input_deinit) struct input input = {0};
    command_parse(&argp, argc, argv, 0, &input);
    return message_outcome(run(&input));
}
