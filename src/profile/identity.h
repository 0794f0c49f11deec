/* Hashes by which the items of two profiles are known to be the same. Numbers of other items, such
 * as a frame's binary, must already be those of the profile that both go into. */
#pragma once

#include "profile/profile.h"

uint64_t identity_of_binary(const struct profile_binary *binary);
uint64_t identity_of_thread(const struct profile_thread *thread);

/* Its lines are those of `profile`. They count, since generated and imported code has several
 * functions at one address. */
uint64_t identity_of_frame(const struct profile *profile, const struct profile_frame *frame);
