/* How the profiled program ended. Statuses are as in the profile: a shell's, or -1 if unknown. */
#pragma once

#include "profile/profile.h"

/* From the least grave to the gravest. */
enum outcome {
    OUTCOME_SUCCESS,
    OUTCOME_UNKNOWN, /* the recording ended first, or was imported */
    OUTCOME_FAILURE, /* an exit with another status than 0 */
    OUTCOME_STOPPED, /* by a signal that asks a program to end, such as that of Ctrl-C */
    OUTCOME_CRASHED, /* of any other signal */
};

enum outcome outcome_of(int exit_status);

/* Such as "exited with status 3". The caller frees it. */
char *outcome_describe(int exit_status);
