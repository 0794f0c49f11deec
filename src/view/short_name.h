/* Names for narrow places. */
#pragma once

#include <stddef.h>

/* A name that takes more columns than that loses its template arguments, and then its outer
 * scopes. What is left may still be too long. The caller frees it. */
char *short_name(const char *name, size_t columns);
