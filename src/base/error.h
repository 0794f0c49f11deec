/* Errors are returned objects. NULL is success; whoever receives an error passes it on or frees it.
 *
 * A message names the thing and the cause. It starts in lower case and has no full stop, so that
 * callers can put their own context in front. A remedy is written the same way. */
#pragma once

#include "base/macros.h"

struct error {
    int code; /* the errno behind it, or 0 */
    char *message;
    char *remedy; /* what the user can do about it, or NULL */
};

MUST_CHECK PRINTF_LIKE(1) struct error *error_new(const char *format, ...);

/* "MESSAGE: what errno means". */
MUST_CHECK PRINTF_LIKE(1) struct error *error_from_errno(const char *format, ...);

/* "CONTEXT: the cause's message". Takes the cause, and passes NULL through. */
MUST_CHECK PRINTF_LIKE(2) struct error *error_wrap(struct error *cause, const char *format, ...);

/* Gives the error a remedy, in place of any that it had, and returns it. */
MUST_CHECK PRINTF_LIKE(2) struct error *error_advise(struct error *error, const char *format, ...);

/* "MESSAGE; REMEDY", as the user is to see it. The caller frees it. */
char *error_text(const struct error *error);

/* Accepts NULL. */
void error_free(struct error *error);

/* Returns from the calling function if the call fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *failure_ = (call);                                                           \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)
