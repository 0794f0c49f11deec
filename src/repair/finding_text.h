/* Puts a finding into words: what the table says, and what is true. */
#pragma once

#include "repair/subject.h"

/* `source` names the table, as in "the CFI says that ...". The caller frees the text. */
char *finding_text(const struct subject *subject, const struct function *function,
                   const char *source, const struct finding *finding);
