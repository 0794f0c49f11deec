/* Turns a profile into as many pprof profiles as a Pyroscope server needs to accept it. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* The part is not compressed, and lasts only for the call. */
typedef void parts_taker(void *context, const struct buffer *pprof);

/* Changes the profile, and adds to its notes what the server is likely to lose. */
MUST_CHECK struct error *parts_make(struct profile *profile, parts_taker *take, void *context);
