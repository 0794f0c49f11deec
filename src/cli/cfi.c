#include "base/macros.h"
#include "cli/command.h"

static const struct command commands[] = {
    {"dump", "Print the rows of a binary's unwind table", command_cfi_dump},
};

int command_cfi(int argc, char **argv)
{
    static const struct command_group group = {
        .summary = "Work with call frame information, which says how to find a function's caller.",
        .epilogue = "Each command has its own --help.",
        .commands = commands,
        .count = COUNT_OF(commands),
    };
    return command_dispatch(&group, argc, argv);
}
