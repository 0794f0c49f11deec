#include <argp.h>
#include <fcntl.h>
#include <signal.h>

#include "base/memory.h"
#include "binary/debug/debuginfod.h"
#include "cli/command.h"
#include "cli/message.h"
#include "export/json.h"

const char *argp_program_version = "backstay " BACKSTAY_VERSION;

static const struct command commands[] = {
    {"record", "Sample the stacks of a program, or of a running process", command_record},
    {"top", "Watch where a running program spends its time, in the terminal", command_top},
    {"pause", "Pause a recording, from a script", command_pause},
    {"resume", "Resume a paused recording", command_resume},
    {"push", "Sample continuously, and send profiles to a Pyroscope server", command_push},
    {"trace", "Run a program and count every call", command_trace},
    {"count", "Run a program and count every instruction", command_count},
    {"stack", "Show the stack of every thread of a process or of a core", command_stack},
    {"import", "Make a profile of a file of perf, pprof or Callgrind", command_import},
    {"report", "Show where the time went", command_report},
    {"view", "Explore a profile in the terminal", command_view},
    {"annotate", "Show what each line and instruction of a function cost", command_annotate},
    {"diff", "Show what changed between profiles by more than noise", command_diff},
    {"merge", "Add profiles up into one", command_merge},
    {"export", "Write a profile as a flame graph, or for another tool", command_export},
    {"cfi", "Work with a binary's unwind information", command_cfi},
    {"doctor", "Show what this machine allows, and how to allow more", command_doctor},
};

/* If one is closed, a file that we open would take its place, and get our messages. The stand-ins
 * close at exec, so a profiled program finds what it would have. */
static void reserve_standard_descriptors(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close_indirect(&fd);
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* A write past `ulimit -f` then fails like one to a full disk. Unlike an ignored signal, a handled
 * one is back to its default in a program that we start. */
static void survive_file_size_limit(void)
{
    struct sigaction action;
    if (sigaction(SIGXFSZ, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

/* For whatever was printed without a check, such as the answer to --help. */
static void check_standard_output(int status, void *unused)
{
    (void)unused;
    if (status != STATUS_OK || (fflush(stdout) == 0 && !ferror(stdout)))
        return;
    message_outcome(error_from_errno("cannot write standard output"));
    _exit(argp_err_exit_status);
}

int main(int argc, char **argv)
{
    static char name[] = "backstay";
    static const struct command_group group = {
        .summary = "A profiler that gets whole, true stacks through anything.",
        .epilogue = "Example:\n  backstay record --html flame.html -- ./my-program\n\n"
                    "Each command has its own --help.",
        .commands = commands,
        .count = COUNT_OF(commands),
    };
    argp_err_exit_status = memory_failure_status = STATUS_ERROR;
    reserve_standard_descriptors();
    survive_file_size_limit();
    on_exit(check_standard_output, NULL);
    json_end_when_out_of_memory();
    debuginfod_warning = message;
    argv[0] = name;
    return command_dispatch(&group, argc, argv);
}
