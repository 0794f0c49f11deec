/* A level, such as the bytes that a stack has not freed, rises and falls. The reader makes samples
 * of what is left at the end of the file, so nothing later has to know; and keeps the rest, for
 * those who ask about an earlier moment. */
#pragma once

#include "profile/profile.h"

struct level_change {
    struct profile_sample sample;
    bool is_fall;
};

struct levels {
    VECTOR(struct level_change) changes; /* by time */
};

/* Replaces the samples of each metric that has changes with one for each part of a rise, at the
 * time of that rise. A fall takes away the latest of its stack. */
void levels_add_samples(struct levels *levels, struct profile *profile);

/* Those that were taken away come last, to be checked and renamed with the others. This leaves them
 * only in the profile's past. */
void levels_separate_past(struct profile *profile);
