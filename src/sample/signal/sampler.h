/* Samples programs from inside, where perf events are forbidden: a preloaded agent interrupts each
 * thread with a timer's signal, and posts its registers and stack. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "sample/signal/watch_plan.h"
#include "sample/source.h"

/* How often its source has events: enough to open a binary before a build has removed it. */
#define SIGNAL_SAMPLER_COLLECTION_NS (10 * MILLISECOND)

/* Fails if the agent is not installed, or its timers do not work here. Otherwise gives the highest
 * rate at which they fire. */
MUST_CHECK struct error *signal_sampler_check(unsigned *most_hertz);

/* For the command that this process starts next, whose environment it changes. Fails if the agent
 * could not enter that. When the source is closed, `warn` gets what it has to tell the user.
 * The agent also watches what the plan says; with a period of 0, it does only that. The command
 * and the plan must outlive the source. */
MUST_CHECK struct error *signal_sampler_open(char *const *argv, uint64_t period_ns,
                                             const struct watch_plan *plan,
                                             void (*warn)(const char *text), struct source *source);

/* Of a source whose plan watches something. */
struct ledger *signal_sampler_ledger(const struct source *source);

/* Whether a note has said that the program wrote over the shared memory. */
bool signal_sampler_has_told_of_damage(const struct source *source);
