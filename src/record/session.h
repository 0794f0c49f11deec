/* One recording of a program or of what is already running, up to the finished file. */
#pragma once

#include "launch/supervisor.h"
#include "record/recorder.h"

/* How a session reaches its user. */
struct session_observer {
    void (*progress)(const struct recorder_progress *progress); /* a few times a second */
    struct run_observer run;
};

enum { SESSION_USUAL_HERTZ = 999 };

#define SESSION_FOREVER (UINT64_MAX / 2)

enum session_sampler { SESSION_AUTO, SESSION_PERF, SESSION_SIGNAL };

enum session_verdict { SESSION_GO_ON, SESSION_TURN_OVER, SESSION_STOP };

/* Cuts a recording of samples into profiles, which are only in memory. */
struct session_intervals {
    uint64_t length_ns; /* or 0, for one profile in a file */
    /* The path is good until it returns. Meanwhile, samples queue up. */
    struct error *(*take)(void *context, const char *profile_path);
    void *context;
    /* If set, sees the unfinished profile every second or two, with all its names. The totals of
     * each profile then count from the start of the recording. */
    enum session_verdict (*review)(void *context, const char *profile_path);
};

struct session_options {
    char *const *argv;            /* or NULL, */
    struct scope scope;           /* to attach to this */
    struct guarded_file *profile; /* which the caller finishes; NULL with intervals */
    unsigned hertz;               /* or 0, for the default */
    enum session_sampler sampler;
    const struct counters *counters;
    struct watch_plan watching; /* nothing, if it attaches */
    bool may_hold;
    uint64_t delay_ns;    /* of a first pause, which a request may end sooner; or SESSION_FOREVER */
    uint64_t duration_ns; /* from the end of that pause; or SESSION_FOREVER */
    struct session_intervals intervals;
    struct session_observer observer;
};

struct session_result {
    /* The program's, as a shell gives it, or that for the signal that ended the recording before
     * it; 0 after attaching. -1 if backstay itself failed. */
    int status;
    struct profile_origin origin; /* without its command */
    struct recorder_progress progress;
    char *absence; /* why the sampler never got into the program; or NULL */
};

static inline void session_result_deinit(struct session_result *result)
{
    free(result->absence);
}

/* Whatever goes wrong once the program runs, it is still waited for. The calling process's signals
 * and limits stay changed. */
MUST_CHECK struct error *session_run(const struct session_options *options,
                                     struct session_result *result);
