/* A report's tree can be far larger than the profile: a frame unfolds into its inlined calls, and a
 * node occurs again under each thread and each ending that leads to it. */
#pragma once

#include "base/budget.h"
#include "profile/profile.h"

/* Spends what the largest such tree takes. Fails if that is too much. */
MUST_CHECK struct error *unfolding_check(const struct profile *profile, struct budget *budget);
