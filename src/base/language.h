/* The languages whose functions a stack can show beside native ones.
 * The values are in profiles: add new ones at the end. */
#pragma once

enum language {
    LANGUAGE_NONE,
    LANGUAGE_PYTHON,
    LANGUAGE_JAVA,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_RUBY,
    LANGUAGE_PHP,
    LANGUAGE_PERL,
    LANGUAGE_LUA,
    LANGUAGES
};

struct language_names {
    const char *name; /* for people */
    const char *tag;  /* as in `main_[py]` */
};

extern const struct language_names language_names[LANGUAGES];

/* A profile's note has these words if it says why a language's functions are missing. */
#define LANGUAGE_MISSING_WORDS "stacks have only native frames"
