#include "analysis/words/near_names.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "analysis/words/phrase.h"
#include "base/memory.h"

enum { MAX_COMPARED = 64 }; /* bytes of the wanted name; bounds the cost of a comparison */

/* The fewest edits that turn the wanted text into some part of the name, ignoring case. */
static size_t edits_to_part(const char *wanted, const char *name)
{
    size_t length = strnlen(wanted, MAX_COMPARED), edits[MAX_COMPARED + 1], fewest = length;
    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    for (; *name; name++) {
        size_t diagonal = 0;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced =
                diagonal + (tolower((uint8_t)wanted[i - 1]) != tolower((uint8_t)*name));
            diagonal = edits[i];
            edits[i] = MIN(replaced, MIN(edits[i], edits[i - 1]) + 1);
        }
        fewest = MIN(fewest, edits[length]);
    }
    return fewest;
}

void near_names_offer(struct near_names *near, const char *name)
{
    /* Among names that need as many edits, the one closest in length is the likeliest. */
    size_t excess = labs((long)strlen(name) - (long)strlen(near->wanted));
    size_t distance = edits_to_part(near->wanted, name) << 16 | MIN(excess, UINT16_MAX);
    size_t place = 0;
    for (; place < near->count && near->best[place].distance <= distance; place++)
        if (strcmp(near->best[place].name, name) == 0)
            return;
    if (place == NEAR_NAMES_MAX)
        return;
    near->count = MIN(near->count + 1, NEAR_NAMES_MAX);
    for (size_t i = near->count - 1; i > place; i--)
        near->best[i] = near->best[i - 1];
    near->best[place] = (struct near_name){name, distance};
}

char *near_names_text(const struct near_names *near)
{
    char *text = NULL;
    for (size_t i = 0; i < near->count; i++)
        phrase_add(&text, ", ", "'%s'", near->best[i].name);
    return text ?: xstrdup("");
}
