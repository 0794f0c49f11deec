#include "cli/command.h"
#include "cli/message.h"
#include "launch/control.h"
#include "profile/writer.h"

static error_t parse(int key, char *argument, struct argp_state *state)
{
    if (key != ARGP_KEY_ARG || state->arg_num > 0)
        return ARGP_ERR_UNKNOWN;
    *(char **)state->input = argument;
    return 0;
}

static int ask(int argc, char **argv, enum control_request request, const char *summary)
{
    const char *path = DEFAULT_PROFILE;
    struct argp argp = {NULL, parse, "[FILE]", summary};
    command_parse(&argp, argc, argv, 0, &path);
    return message_outcome(control_ask(path, request));
}

int command_pause(int argc, char **argv)
{
    return ask(argc, argv, CONTROL_PAUSE,
               "Pause the recording that is writing FILE, by default " DEFAULT_PROFILE
               ". Returns once sampling has stopped.\v"
               "Example:\n"
               "  backstay record -o run.data -- ./server &\n"
               "  ./load; backstay pause run.data");
}

int command_resume(int argc, char **argv)
{
    return ask(argc, argv, CONTROL_RESUME,
               "Resume the recording that is writing FILE, by default " DEFAULT_PROFILE
               ". Returns once sampling has started.\v"
               "Example:\n"
               "  backstay record --paused -o run.data -- ./server &\n"
               "  ./warm-up; backstay resume run.data");
}
