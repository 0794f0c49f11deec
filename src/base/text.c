#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

#include "base/buffer.h"
#include "base/memory.h"

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static bool is_printable(wchar_t c)
{
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    bool no_character = c == 0xfffe || c == 0xffff || c > 0x10ffff;
    return !control && !reorders && !no_character;
}

struct text_character text_character_at(const char *text)
{
    static const struct text_character stand_in = {L'\uFFFD', .size = 1, .columns = 1};
    if ((uint8_t)*text < 0x80)
        return is_printable(*text) ? (struct text_character){*text, 1, 1, true} : stand_in;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8);
    locale_t previous = uselocale(utf8);
    wchar_t c = 0;
    ssize_t size = mbrtowc(&c, text, strnlen(text, 4), &(mbstate_t){0});
    int columns = wcwidth(c);
    uselocale(previous);
    if (size <= 0 || !is_printable(c))
        return stand_in;
    return (struct text_character){c, size, columns < 0 ? 1 : columns, true};
}

char *text_printable(const char *text)
{
    struct buffer out = {0};
    while (*text) {
        const char *run = text;
        for (struct text_character each; (each = text_character_at(text)).is_printable;)
            text += each.size;
        buffer_bytes(&out, run, text - run);
        if (*text) {
            const char *stand_in = strchr("\t\n\v\f\r", *text++) ? " " : "\uFFFD";
            buffer_bytes(&out, stand_in, strlen(stand_in));
        }
    }
    buffer_string(&out, "");
    return (char *)out.bytes;
}

char *text_shell_quoted(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_+-=.,/:@%";
    if (*word && !word[strspn(word, plain)])
        return xstrdup(word);
    struct buffer out = {0};
    buffer_bytes(&out, "'", 1);
    for (; *word; word++)
        buffer_bytes(&out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_string(&out, "'");
    return (char *)out.bytes;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
