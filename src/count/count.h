/* One counted run of a program, from its start to the finished file. */
#pragma once

#include "count/collector.h"
#include "launch/supervisor.h"

struct count_options {
    char *const *argv;
    struct count_settings settings;
    struct toggles toggles;
    bool separates_threads; /* as in a count_collector */
    struct run_observer observer;
};

struct count_result {
    int status; /* as in a session_result */
    pid_t pid;
    uint64_t duration_ns;
    struct count_totals totals;
    size_t thread_count;
    struct count_parts parts;
    /* Why a process could not go on, or NULL. The profile has the counts until then. */
    struct error *refusal;
    /* The finished profile can be read at its path for as long as this is open. */
    struct profile_writer *writer;
};

void count_result_deinit(struct count_result *result);

/* Fails on a machine to which the translator is not ported. */
MUST_CHECK struct error *count_check_machine(void);

/* What a count repeats under, such as "fixed addresses, the processor x86-64-v3, real random
 * bytes". The caller frees it. */
char *count_describe(const struct count_settings *settings);

/* Without a file, the profile is only in memory. Whatever goes wrong once the program runs, it is
 * still waited for. The calling process's signals and limits stay changed. */
MUST_CHECK struct error *count_run(struct count_options *options, struct guarded_file *profile,
                                   struct count_result *result);
