/* Lets a script pause and resume a recording. A recorder is found by the path of its profile, at a
 * local socket that leaves no file behind. Only its own user and root are heard. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum control_request { CONTROL_PAUSE = 'p', CONTROL_RESUME = 'r' };

/* Returns a descriptor that is readable when there are requests, or -1 with errno set. */
int control_listen(const char *profile_path);

/* Has one request carried out, and then answers it. */
void control_serve(int fd, void (*carry_out)(void *context, enum control_request), void *context);

/* Returns once the recorder has done it. */
MUST_CHECK struct error *control_ask(const char *profile_path, enum control_request request);
