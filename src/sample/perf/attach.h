/* Gives perf events to every thread of the plan's scope, whose processes may be starting threads
 * and children all the while.
 *
 * A new thread inherits what its parent has at that moment: all perf events, none or some. So each
 * thread gets perf events of its own unless it is proven to have them all, and repeated captures
 * are dropped. */
#pragma once

#include "sample/perf/events.h"

/* Moves what the rings get meanwhile to the queue. It passes over the processes that this user may
 * not sample. The error's code is ESRCH if no thread is left. */
MUST_CHECK struct error *perf_attach(struct perf_events *events, struct buffer *queue);
