#include "base/output.h"
#include "cli/command.h"
#include "cli/message.h"
#include "repair/suggest.h"

struct options {
    const char *path, *function;
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == ARGP_KEY_END && state->arg_num != 2)
        message_usage_error(state, "give one file and one function");
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    *(state->arg_num ? &options->function : &options->path) = argument;
    return 0;
}

static struct error *suggest(const struct options *options)
{
    AUTO(output_deinit) struct output output = {0};
    TRY(output_open(&output, NULL, 0));
    TRY(suggest_print(output.stream, options->path, options->function));
    return output_commit(&output);
}

int command_cfi_suggest(int argc, char **argv)
{
    static const struct argp argp = {
        NULL, parse, "FILE FUNCTION",
        "Print a function's instructions with the .cfi_* directives that belong between them.\v"
        "FUNCTION is a name, any address in it as 0xADDRESS, or FILE+0xSTART as stacks and "
        "findings name stripped code.\n\n"
        "Example:\n"
        "  backstay cfi suggest libgmp.so.10 __gmpn_addmul_1"};
    struct options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    return message_outcome(suggest(&options));
}
