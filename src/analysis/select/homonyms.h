/* Tells apart what only shares a name: the `main` of two scripts, and two files __init__.py.
 * Its texts are printable. A zeroed table is empty. */
#pragma once

#include "profile/profile.h"

struct homonyms {
    struct map endings, names; /* sets of hashes, of what one profile has several times */
};

/* May be called for several profiles. */
void homonyms_learn(struct homonyms *homonyms, const struct profile *profile);

/* The shortest end of a source file's path that no other file of its profile has. */
const char *homonyms_short_path(const struct homonyms *homonyms, const char *path);

/* Whether the name of a language's function is of no use without its file: other files have it
 * too, or it only stands in for a name, as <module> does. */
bool homonyms_needs_file(const struct homonyms *homonyms, const char *name);

void homonyms_deinit(struct homonyms *homonyms);
