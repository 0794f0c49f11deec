/* --heap, --locks and --io, and what `record` says of them at the end. */
#pragma once

#include <argp.h>

#include "sample/signal/watch_plan.h"

/* A child parser, whose input is a zeroed watch_plan. */
extern const struct argp watch_options_argp;

/* One line for each topic. */
void watch_options_show_totals(const struct watch_plan *plan, const struct watch_totals *totals);
