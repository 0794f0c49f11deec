/* Stands in for view.c and top.c in a build without ncurses. */
#include <string.h>

#include "base/optional.h"
#include "cli/command.h"
#include "cli/message.h"

/* --help must work, since the manual pages are made of it. */
int command_view(int argc, char **argv)
{
    static const struct argp argp = {
        .doc = "This build has no ncurses, and so lacks this command.\v"
               "Example:\n  backstay report    # prints a profile as text"};
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        argp_parse(&argp, argc, argv, 0, NULL, NULL);
    return message_outcome(optional_left_out(OPTIONAL_NCURSES));
}

int command_top(int argc, char **argv)
{
    command_view(argc, argv);
    return STATUS_RUNNER_ERROR;
}
