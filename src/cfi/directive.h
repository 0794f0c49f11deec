/* Planned changes as the .cfi_* directives of the GNU and LLVM assemblers. */
#pragma once

#include <stdio.h>

#include "cfi/plan.h"

/* Without indentation or line end. What has no directive of its own becomes a .cfi_escape, with a
 * comment that says what the bytes mean. */
void cfi_directive_print(FILE *stream, const struct arch *arch, const struct cfi_change *change);
