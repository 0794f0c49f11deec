/* How the sampling agent steps aside from a process. */
#pragma once

#include "agent/common/retreat.h"

/* Under a limit on address space, keeps only a small part of the mailbox. */
void retreat_fit_mailbox(uint64_t limit);

/* For good: sends the note, closes the gate, stops all timers and unmaps what it can. */
void retreat_from_process(const char *note);
