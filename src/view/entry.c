#include "view/entry.h"

#include <limits.h>
#include <string.h>
#include <wchar.h>

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

bool entry_press(struct entry *entry, struct key key)
{
    size_t size = strlen(entry->text);
    if (key.code == PRESS_CONTROL('u')) {
        size = 0;
    } else if (key.code == PRESS_BACKSPACE) {
        while (size && continues_character(entry->text[--size]))
            continue;
    } else if (!key_is_text(key)) {
        return false;
    } else if (size + MB_LEN_MAX < sizeof entry->text) {
        size_t added = wcrtomb(entry->text + size, key.code, &(mbstate_t){0});
        size += added == (size_t)-1 ? 0 : added;
    }
    entry->text[size] = '\0';
    return true;
}

void entry_draw(const struct entry *entry, struct pen *pen)
{
    pen_write(pen, LOOK_PLAIN, columns_last(entry->text, MAX(pen_room(pen) - 1, 0)));
    pen_write(pen, LOOK_CURSOR, " ");
}
