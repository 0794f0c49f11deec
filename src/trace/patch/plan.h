/* Turns a layout into the plan that agents apply: see channel/patch_plan.h. */
#pragma once

#include "trace/patch/layout.h"

/* Appends to an empty buffer. */
void patch_write_plan(const struct layout *layout, struct buffer *plan);
