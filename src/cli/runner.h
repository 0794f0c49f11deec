/* What the commands that run a program have in common. */
#pragma once

#include <argp.h>

#include "record/supervisor.h"

extern const struct run_observer runner_observer;

/* The argument of an option that names an output. */
const char *runner_parse_path(const char *argument, const struct argp_state *state);

/* Says what was written, and how to look at it. The page may be NULL. */
void runner_show_next_step(const char *profile_path, const char *page_path);
