/* The first files of version 1 do not describe their contents, and only names tell what those are.
 * This is the one place that goes by such names. Its lists are history: never add to them. */
#pragma once

#include "profile/profile.h"

/* Fills in what such a file leaves out, once all its records are read. */
void migration_describe(struct profile *profile);
