/* Turns a source's events into a profile. All functions are for one thread. */
#pragma once

#include "binary/names/namer.h"
#include "linux/scope.h"
#include "log/log.h"
#include "profile/writer.h"
#include "record/watch/watcher.h"
#include "sample/source.h"

struct recorder;

struct recorder_options {
    uint64_t period_ns;
    bool may_hold;                  /* threads, for memory that the kernel's copy lacks */
    struct namer_listener listener; /* for downloads of debug files */
    /* What the source's captures count, by metric; NULL for `samples` alone. */
    const struct counters *counters;
    struct watcher_options watching;
};

struct recorder_progress {
    struct sample_tally samples; /* so far */
    size_t thread_count;         /* living */
    struct profile_totals totals;
    bool is_paused;
    struct watch_totals watched;
};

/* The source and the writer must outlive the recorder. */
struct recorder *recorder_create(const struct source *source, struct profile_writer *writer,
                                 const struct recorder_options *options);

/* Accepts NULL. */
void recorder_destroy(struct recorder *recorder);

/* For processes that are already running: learns of their threads and code. The recording starts
 * when this returns. */
void recorder_adopt(struct recorder *recorder, const struct scope *scope);

/* Nothing that happens in a pause counts. Resuming also starts a source that waits for a request.
 */
void recorder_set_paused(struct recorder *recorder, bool is_paused);

/* Takes the events that the source has. Returns the time by which it wants to be called again, even
 * if there are no more. */
uint64_t recorder_catch_up(struct recorder *recorder);

/* To be called a few times a second: saves the profile so far, and frees what is no longer needed.
 */
MUST_CHECK struct error *recorder_tick(struct recorder *recorder,
                                       struct recorder_progress *progress);

/* Gives the profile so far its names and its processes, and goes on with it. */
void recorder_name_so_far(struct recorder *recorder);

/* Names the frames of the profile so far, and goes on with another. Its progress and its times
 * still count from the start. Not for a recording in which an agent watches. */
void recorder_turn_over(struct recorder *recorder, struct profile_writer *next,
                        struct recorder_progress *progress);

/* Ends the sampling, and takes the last events. The recording lasts until `end_ns`, or until its
 * last sample if that is later. */
void recorder_stop(struct recorder *recorder, uint64_t end_ns, struct recorder_progress *progress);

/* After that, names all frames. */
void recorder_name_frames(struct recorder *recorder);
