/* Turns a source's events into a profile. All functions are for one thread, which shares the work
 * with the threads of stoppers. */
#pragma once

#include "binary/namer.h"
#include "profile/writer.h"
#include "record/sample_log.h"
#include "record/source.h"

struct recorder;

struct recorder_options {
    uint64_t period_ns;
    bool may_stop; /* threads, to read stacks that outgrow the kernel's copy */
    /* As in a namer_listener, for downloads of debug files. */
    bool (*on_download)(void *context, const char *path, uint64_t done, uint64_t total);
    void *context;
    /* What the source's captures count, by metric; NULL for `samples` alone. */
    const struct counters *counters;
};

struct recorder_progress {
    struct sample_tally samples; /* so far */
    size_t thread_count;         /* living */
    struct profile_totals totals;
};

/* The source and the writer must outlive the recorder. */
struct recorder *recorder_create(const struct source *source, struct profile_writer *writer,
                                 const struct recorder_options *options);

/* Accepts NULL. */
void recorder_destroy(struct recorder *recorder);

/* Takes the events that the source has. */
void recorder_catch_up(struct recorder *recorder);

/* To be called a few times a second: saves the profile so far, and frees what is no longer needed.
 */
MUST_CHECK struct error *recorder_tick(struct recorder *recorder,
                                       struct recorder_progress *progress);

/* Stops tracing all threads, for now. A traced one could not run while backstay is suspended. */
void recorder_let_go(struct recorder *recorder);

/* Ends the sampling, takes the last events, and lets all threads go. */
void recorder_stop(struct recorder *recorder, struct recorder_progress *progress);

/* After that, names all frames. */
void recorder_name_frames(struct recorder *recorder);
