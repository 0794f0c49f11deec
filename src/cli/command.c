#include "cli/command.h"

#include <string.h>

#include "base/memory.h"
#include "cli/message.h"

struct choice {
    const struct command_group *group;
    const struct command *command;
    int position; /* of its name among the arguments */
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct choice *choice = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_STD_HELP ^ ARGP_HELP_EXIT_OK ^ ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    for (size_t i = 0; i < choice->group->count; i++)
        if (strcmp(choice->group->commands[i].name, argument) == 0)
            choice->command = &choice->group->commands[i];
    if (!choice->command)
        message_usage_error(state, "unknown command '%s'", argument);
    choice->position = state->next - 1;
    state->next = state->argc;
    return 0;
}

void command_parse(const struct argp *argp, int argc, char **argv, unsigned flags, void *input)
{
    if (argp_parse(argp, argc, argv, flags, NULL, input) == ENOMEM)
        memory_check(NULL);
}

int command_dispatch(const struct command_group *group, int argc, char **argv)
{
    /* argp lays out the list of commands if they pose as options. */
    AUTO_FREE struct argp_option *listing = xcalloc(group->count + 3, sizeof *listing);
    listing[0] = (struct argp_option){.doc = "Commands:", .group = 1};
    for (size_t i = 0; i < group->count; i++)
        listing[i + 1] = (struct argp_option){.name = group->commands[i].name,
                                              .flags = OPTION_DOC | OPTION_NO_USAGE,
                                              .doc = group->commands[i].summary,
                                              .group = i + 1};
    listing[group->count + 1] = (struct argp_option){.doc = "Options:", .group = -1};
    AUTO_FREE char *about = xformat("%s\v%s", group->summary, group->epilogue);
    struct argp argp = {listing, parse, "COMMAND [ARGUMENT...]", about};
    struct choice choice = {.group = group};
    command_parse(&argp, argc, argv, ARGP_IN_ORDER, &choice);

    AUTO_FREE char *name = xformat("%s %s", argv[0], choice.command->name);
    argv[choice.position] = name;
    return choice.command->run(argc - choice.position, argv + choice.position);
}

error_t command_parse_in_and_out(int key, const char *argument, struct argp_state *state,
                                 const char **path, const char **output_path)
{
    if (key == ARGP_KEY_END && (state->arg_num != 1 || !*output_path))
        message_usage_error(state, "give one file, and a name for the output with -o");
    if (key != 'o' && key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    *(key == 'o' ? output_path : path) = argument;
    return 0;
}
