#include "base/macros.h"
#include "cli/command.h"

static const struct command commands[] = {
    {"check", "Compare a file's unwind information with its code", command_cfi_check},
    {"suggest", "Print the .cfi_* directives that a function should have", command_cfi_suggest},
    {"fix", "Write a copy of a binary that other tools can unwind", command_cfi_fix},
    {"dump", "Print the rows of a binary's unwind table", command_cfi_dump},
    {"pack", "Write that table in a quarter of the space, or embed it", command_cfi_pack},
    {"size", "Compare the sizes of .eh_frame, SFrame and the packed table", command_cfi_size},
};

int command_cfi(int argc, char **argv)
{
    static const struct command_group group = {
        .summary = "Work with call frame information, which says how to find a function's caller.",
        .epilogue =
            "Example:\n  backstay cfi check libcodec.so\n\nEach command has its own --help.",
        .commands = commands,
        .count = COUNT_OF(commands),
    };
    return command_dispatch(&group, argc, argv);
}
