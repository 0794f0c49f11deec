/* The way from events to a profile, for every command that makes one:
 *
 *     system ── events ──▶ target ── stacks ──▶ log ──▶ profile
 *
 * A command takes the captures itself, since what a stack is worth is its own affair. */
#pragma once

#include "log/log.h"

/* As events have told. */
struct losses {
    uint64_t in_rings, dropped; /* captures */
    uint64_t notices, throttles;
};

struct pipeline {
    struct target target;
    struct log log;
    struct losses losses;
    struct namer_listener listener; /* the target's, which passes on to the user's */
    struct namer_listener user;
};

/* The system and the writer must outlive the pipeline, which must not move. The listener hears of
 * downloads, and once of each note on names; the profile gets those notes anyway. */
void pipeline_init(struct pipeline *pipeline, const struct system *system,
                   struct profile_writer *writer, struct namer_listener listener);

/* Accepts a zeroed one. */
void pipeline_deinit(struct pipeline *pipeline);

/* Takes any event, and ignores those that are no notice, note or loss. */
void pipeline_take(struct pipeline *pipeline, const struct event *event);
