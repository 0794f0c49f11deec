/* Errors are returned objects. NULL is success; whoever receives an error passes it on or frees it.
 *
 * A message names the thing, the cause and, where there is one, the remedy. It starts in lower case
 * and has no full stop, so that callers can put their own context in front. */
#pragma once

#include "base/macros.h"

struct error {
    int code; /* the errno behind it, or 0 */
    char *message;
};

MUST_CHECK PRINTF_LIKE(1) struct error *error_new(const char *format, ...);

/* "MESSAGE: what errno means". */
MUST_CHECK PRINTF_LIKE(1) struct error *error_from_errno(const char *format, ...);

/* "CONTEXT: the cause's message". Takes the cause, and passes NULL through. */
MUST_CHECK PRINTF_LIKE(2) struct error *error_wrap(struct error *cause, const char *format, ...);

/* "The cause's message; REMEDY". Takes the cause. */
MUST_CHECK struct error *error_advise(struct error *cause, const char *remedy);

/* Accepts NULL. */
void error_free(struct error *error);

/* Returns from the calling function if the call fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *failure_ = (call);                                                           \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)
