/* The names that libpfm4 has for the events of this processor. The library is large, so it is
 * loaded only when one of these functions is called. */
#pragma once

#include "sample/counter.h"

/* Fills in all but the name, kind and period. The error's code is ENOENT if the name is unknown. */
MUST_CHECK struct error *counter_library_find(const char *name, struct counter *counter);

/* Offers none if the library is not installed. */
void counter_library_each_name(void (*offer)(void *context, const char *name), void *context);
