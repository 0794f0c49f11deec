#include "binary/debug/rust_escapes.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

static bool is_printable(uint32_t point)
{
    bool is_control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool is_surrogate = point >= 0xd800 && point < 0xe000;
    return !is_control && !is_surrogate && point <= 0x10ffff;
}

/* The length of the escape at the text, or 0. */
static size_t read_escape(const char *text, uint32_t *point)
{
    enum { MOST_DIGITS = 6 };
    static const struct {
        const char *escape;
        char meaning;
    } signs[] = {{"$SP$", '@'}, {"$BP$", '*'}, {"$RF$", '&'}, {"$LT$", '<'},
                 {"$GT$", '>'}, {"$LP$", '('}, {"$RP$", ')'}, {"$C$", ','}};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        *point = (uint8_t)signs[i].meaning;
        if (strncmp(text, signs[i].escape, strlen(signs[i].escape)) == 0)
            return strlen(signs[i].escape);
    }
    size_t digits = strncmp(text, "$u", 2) == 0 ? strspn(text + 2, "0123456789abcdef") : 0;
    if (!digits || digits > MOST_DIGITS || text[2 + digits] != '$')
        return 0;
    *point = strtoul(text + 2, NULL, 16);
    return is_printable(*point) ? digits + strlen("$u$") : 0;
}

static char *write_utf8(char *out, uint32_t point)
{
    static const uint8_t first_marks[] = {0, 0xc0, 0xe0, 0xf0};
    int rest = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(first_marks[rest] | point >> 6 * rest);
    while (rest--)
        *out++ = (char)(0x80 | (point >> 6 * rest & 0x3f));
    return out;
}

void rust_escapes_decode(char *name)
{
    char *to = strchr(name, '$');
    if (!to)
        return;
    for (const char *from = to; *from;) {
        uint32_t point;
        size_t length = read_escape(from, &point);
        if (length) {
            to = write_utf8(to, point);
            from += length;
        } else if (strncmp(from, "..", 2) == 0) {
            to = mempcpy(to, "::", 2);
            from += 2;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}
