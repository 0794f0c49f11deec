/* backstay's own resource limits, and what to say when it meets one. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Allows this process as many descriptors as it may have. */
void rlimits_raise_descriptors(void);

/* Whether so few are left that opening a binary, with its debug files, may fail. */
bool rlimits_lack_descriptors(void);

/* If a limit may be behind the error, adds which one to raise. Takes the error; accepts NULL. */
MUST_CHECK struct error *rlimits_advise(struct error *error);
