/* Keeps the agent out of a process whose limit on address space it would take too much of. */
#pragma once

#include <stdbool.h>

#include "channel/mailbox.h"

/* Whether the calling process has a limit at all. */
bool space_is_limited(void);

/* Whether that is below what the recorder asks for. Reads only the mailbox's head. */
bool space_is_short(const struct mailbox *mailbox);
