/* Stands in for view.c and top.c in a build without ncurses. */
#include "cli/command.h"
#include "cli/message.h"

int command_view(int argc, char **argv)
{
    (void)argc;
    return message_outcome(
        error_advise(error_new("'%s' needs ncurses, which this build lacks", *argv),
                     "'backstay report' prints a profile as text"));
}

int command_top(int argc, char **argv)
{
    command_view(argc, argv);
    return STATUS_RUNNER_ERROR;
}
