/* Prints a function as assembly, with the .cfi_* directives that belong in it. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* `wanted` is as for a lookup. Prints every function that it fits, in any member of the file, and
 * fails if there is none or one of them is undecided. */
MUST_CHECK struct error *suggest_print(FILE *stream, const char *path, const char *wanted);
