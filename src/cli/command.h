/* The commands, and what they share: exit statuses and dispatch by name. */
#pragma once

#include <argp.h>
#include <stddef.h>

enum status {
    STATUS_OK = 0,
    STATUS_FINDINGS = 1,
    STATUS_ERROR = 2,
    STATUS_CANNOT_TELL = 3,
    /* Commands that run a program exit with its status, so their own failure is this. */
    STATUS_RUNNER_ERROR = 125,
};

struct command {
    const char *name;
    const char *summary;
    /* argv[0] is the whole command, such as "backstay cfi dump". Returns the exit status. */
    int (*run)(int argc, char **argv);
};

/* A command that has only subcommands. */
struct command_group {
    const char *summary;
    const char *epilogue; /* for --help */
    const struct command *commands;
    size_t count;
};

/* Runs the command that argv[1] names. */
int command_dispatch(const struct command_group *group, int argc, char **argv);

/* argp_parse, which exits if the command line is wrong, and here also if memory runs out. */
void command_parse(const struct argp *argp, int argc, char **argv, unsigned flags, void *input);

/* The part of an argp parser that takes FILE -o OUT, and requires both. */
error_t command_parse_in_and_out(int key, const char *argument, struct argp_state *state,
                                 const char **path, const char **output_path);

int command_record(int argc, char **argv);
int command_pause(int argc, char **argv);
int command_resume(int argc, char **argv);
int command_push(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_count(int argc, char **argv);
int command_stack(int argc, char **argv);
int command_import(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_annotate(int argc, char **argv);
int command_cfi(int argc, char **argv);
int command_cfi_check(int argc, char **argv);
int command_cfi_dump(int argc, char **argv);
int command_cfi_fix(int argc, char **argv);
int command_cfi_pack(int argc, char **argv);
int command_cfi_size(int argc, char **argv);
int command_cfi_suggest(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_merge(int argc, char **argv);
int command_export(int argc, char **argv);
int command_view(int argc, char **argv);
int command_top(int argc, char **argv);
int command_report(int argc, char **argv);
