/* backstay's own words, on standard error. Whatever text they quote is made safe for a terminal. */
#pragma once

#include <argp.h>
#include <stdbool.h>

#include "base/error.h"

/* One line, after "backstay: ". */
PRINTF_LIKE(1) void message(const char *format, ...);

/* Prints and frees the error, if there is one, and returns STATUS_ERROR or STATUS_OK. */
int message_outcome(struct error *error);

/* Says what is wrong with the command line and where to find help, and exits. */
_Noreturn PRINTF_LIKE(2) void message_usage_error(const struct argp_state *state,
                                                  const char *format, ...);

/* The same for an error, if there is one, which it takes. */
void message_check_usage(const struct argp_state *state, struct error *error);

/* Says that a page holds the text of source files, unless it holds none. */
void message_embedded_source(size_t files);

/* On a terminal, shows a line that the next one replaces; any message takes it away. */
PRINTF_LIKE(1) void message_status(const char *format, ...);
void message_status_clear(void);

/* For when another program may write to the terminal. Nothing tells whether it has left a line
 * unfinished, so from now on there is no status line, and each message starts a new line. */
void message_share_terminal(void);
bool message_shares_terminal(void);

/* That program has ended, so only the next message needs to. */
void message_resume_lines(void);
