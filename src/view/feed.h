/* Brings a recording from the process that makes it to the one that shows it. The profile is a file
 * in memory; a message on a socket passes its descriptor, and says how much of it is ready. */
#pragma once

#include <sys/types.h>

#include "analysis/recent.h"

/* For the recorder. Gives the size, or 0 if nobody listens any more. */
uint64_t feed_send(int socket, const char *profile_path);

/* Set the socket, and zero the rest. It must not move. */
struct feed {
    int socket; /* -1 once the recording has ended */
    ino_t file;
    struct profile_stream stream;
};

/* Adds all that has come. A failure closes the feed. */
MUST_CHECK struct error *feed_read(struct feed *feed, struct recent *recent);

/* That stops the recording. May be called again. */
void feed_close(struct feed *feed);
