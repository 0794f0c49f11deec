/* What the user should know about a count: what it leaves out, and what can make it vary. */
#pragma once

#include "count/collector.h"

/* Why the engine refused to go on, or NULL if it did not. */
struct error *count_notes_refusal(const struct counts *shared);

/* Writes each note to the profile, and tells it. */
void count_notes_write(struct count_collector *collector, void (*tell)(const char *text));
