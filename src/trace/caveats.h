/* Tells the user, and the profile, what a trace lacks or is unsure of. */
#pragma once

#include "trace/collector.h"

/* For a collector that has finished. `was_awaited` is false if an agent stopped waiting for it. */
void trace_caveats_write(struct trace_collector *collector, const char *archive_path,
                         bool was_awaited);
