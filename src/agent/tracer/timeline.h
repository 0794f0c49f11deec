/* Hands entries and returns to the recorder, through a ring that all threads share. */
#pragma once

#include "channel/channel.h"

/* Waits if the ring is full, unless the recorder has gone. */
void timeline_add(uint32_t node, uint64_t ticks, enum channel_event_kind kind);
