/* Rows as `cfi dump` shows them: 0x1139 0x1150 cfa=rsp+16 ra=[cfa-8] rbp=[cfa-16] */
#pragma once

#include <stdio.h>

#include "unwind/row_source.h"

/* Its usual name, or "r" and its number. */
void register_print(FILE *stream, const struct arch *arch, unsigned number);

/* Without spaces. */
void rule_print(FILE *stream, const struct arch *arch, const struct rule *rule);

/* One line. */
void row_print(FILE *stream, const struct arch *arch, const struct row *row,
               enum row_origin origin);
