/* The values of the options that several reports have. A bad one is a usage error, and exits. */
#pragma once

#include <argp.h>
#include <stddef.h>
#include <stdint.h>

struct report_layout;

enum { ARGUMENT_MIN_WIDTH = 40 };

/* The position of the name, in any case. */
unsigned argument_choice(const struct argp_state *state, const char *what, const char *argument,
                         const char *const *names, size_t count);

/* 0 gives REPORT_NO_LIMIT. */
uint32_t argument_limit(const struct argp_state *state, const char *flag, const char *argument);

double argument_percent(const struct argp_state *state, const char *flag, const char *argument,
                        double most);

/* What suits standard output. */
struct report_layout argument_default_layout(void);
