/* Applies the recorder's plan to the code of a loaded object. */
#pragma once

#include "agent/objects.h"

/* The answer is a patch_plan, and what fails is recorded in it. The object's code then still works
 * as before. No other thread may be running that code. */
void patch_apply(const struct loaded_object *object);
