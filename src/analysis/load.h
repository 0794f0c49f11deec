/* Opens a profile for analysis, which needs a name for every frame. */
#pragma once

#include "profile/profile.h"

/* Like profile_read, but every frame gets at least one line: those that the recorder did not live
 * to name are named from this machine's binaries if those are the same, and otherwise as
 * FILE+0xADDRESS. The profile's notes say so. A frame that is an entry has one line only.
 * Fails for a profile past the limits of bounds.h. */
MUST_CHECK struct error *profile_load(struct profile *profile, const char *path,
                                      enum profile_parts parts);
