#include "base/error.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"

/* Joins the formatted text and the optional cause. */
VPRINTF_LIKE(3)
static struct error *compose(int code, const char *cause, const char *format, va_list arguments)
{
    AUTO_FREE char *text = xvformat(format, arguments);
    struct error *error = xmalloc(sizeof *error);
    *error = (struct error){code, cause ? xformat("%s: %s", text, cause) : xstrdup(text)};
    return error;
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(0, NULL, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_from_errno(const char *format, ...)
{
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(code, strerror(code), format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    if (!cause)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(cause->code, cause->message, format, arguments);
    va_end(arguments);
    error->remedy = cause->remedy;
    cause->remedy = NULL;
    error_free(cause);
    return error;
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *remedy = xvformat(format, arguments);
    va_end(arguments);
    free(error->remedy);
    error->remedy = remedy;
    return error;
}

char *error_text(const struct error *error)
{
    return error->remedy ? xformat("%s; %s", error->message, error->remedy)
                         : xstrdup(error->message);
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}
