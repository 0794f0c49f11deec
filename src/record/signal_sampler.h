/* Samples programs from inside, where perf events are forbidden: a preloaded agent interrupts each
 * thread with a timer's signal, and posts its registers and stack. */
#pragma once

#include "base/error.h"
#include "record/source.h"

/* Fails if the agent is not installed, or its timers do not work here. Otherwise gives the highest
 * rate at which they fire. */
MUST_CHECK struct error *signal_sampler_check(unsigned *most_hertz);

/* For the command that this process starts next, whose environment it changes. Fails if the agent
 * could not enter that. When the source is closed, `warn` gets what it has to tell the user. */
MUST_CHECK struct error *signal_sampler_open(const char *command, uint64_t period_ns,
                                             void (*warn)(const char *text), struct source *source);
