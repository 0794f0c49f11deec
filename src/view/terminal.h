/* Takes the user's terminal over, reads its keys, and gives it back however backstay ends. */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "base/error.h"
#include "view/key.h"

/* Fails unless standard output is a terminal, and there is one to read from. Changes nothing. */
MUST_CHECK struct error *terminal_check(void);

/* From now on, signals that ask for an end or a stop come through terminal_wait. */
MUST_CHECK struct error *terminal_open(void);

/* Gives the screen back. Signals and input still come through terminal_wait. */
void terminal_close(void);

/* After that: passes each key on unchanged and unseen, for another terminal to edit and echo. Those
 * that send signals still do. terminal_close ends this too. */
void terminal_pass_keys(void);

/* Where keys come from. */
int terminal_input_fd(void);

enum { TERMINAL_MOST_WATCHED = 4 };

/* Waits for a key, a signal, one of the descriptors, or the time. Returns a signal that asks for an
 * end (a lost terminal counts as SIGHUP), SIGUSR1, SIGUSR2, SIGTSTP, SIGWINCH if all must be drawn
 * again, or 0. */
int terminal_wait(struct pollfd *watched, size_t count, uint64_t until_ns);

/* Returns false if no key is waiting. */
bool terminal_read_key(struct key *key);

/* Stops backstay as Ctrl-Z does, with the terminal as the shell left it. */
void terminal_suspend(void);

/* For when something else has written to the screen. */
void terminal_repaint(void);

/* Ends backstay by a signal that terminal_wait gave. */
void terminal_die_of(int signal_number);
