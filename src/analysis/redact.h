/* Takes out of a loaded profile what should not leave the machine with an export. */
#pragma once

#include "profile/profile.h"

/* One run-time address gives away where the kernel is loaded. Its frames get the address 0, and a
 * function that goes by such an address is named [kernel] or [unknown]. */
void redact_kernel_addresses(struct profile *profile);

/* The profile's command without the arguments, which may hold secrets. The caller frees it. */
char *redact_command(const struct profile *profile);

/* Makes that the profile's command. Of its processes' command lines and titles, nothing is left. */
void redact_arguments(struct profile *profile);
