#include "analysis/words/phrase.h"

#include "base/buffer.h"
#include "base/text.h"

const char *phrase_keep(struct string_pool *pool, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    return string_pool_keep(pool, printable);
}

const char *phrase_keep_error(struct string_pool *pool, struct error *error)
{
    if (!error)
        return "";
    AUTO_FREE char *text = error_text(error);
    error_free(error);
    return phrase_keep(pool, text);
}

void phrase_add(char **text, const char *separator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *piece = xvformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *earlier = *text;
    *text = xformat("%s%s%s", earlier ?: "", earlier ? separator : "", piece);
}

char *phrase_join(const struct string_pool *texts, const char *separator)
{
    struct buffer list = {0};
    VECTOR_EACH(text, &texts->strings) {
        buffer_bytes(&list, separator, text == texts->strings.items ? 0 : strlen(separator));
        buffer_bytes(&list, *text, strlen(*text));
    }
    buffer_string(&list, "");
    return (char *)list.bytes;
}
