/* Waiting for the reader of a pipe or a terminal, at a time when the signals that ask backstay to
 * end are blocked. A plain write would then wait for ever. */
#pragma once

#include <stdbool.h>

/* Whether a write of PIPE_BUF bytes would not wait, now or within that time. */
bool stall_has_room(int fd, int timeout_ms);

/* Waits for that without a limit, unless backstay has been asked to end: then for a second. */
bool stall_await_room(int fd);

/* For whoever takes such a signal, which is then no longer seen to be pending. */
void stall_note_request_to_end(void);
