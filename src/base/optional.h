/* The libraries that backstay can do without. A build may leave each out. Most are loaded at
 * their first use, since they are large or bring dozens of others with them. */
#pragma once

#include <dlfcn.h>

#include "base/error.h"

enum optional {
    OPTIONAL_CAPSTONE,
    OPTIONAL_CURL,
    OPTIONAL_DEBUGINFOD,
    OPTIONAL_NCURSES,
    OPTIONAL_PFM,
    OPTIONALS
};

/* Sets the handle, unless it is set. The error says what needs the library, and how to get it. */
MUST_CHECK struct error *optional_load(enum optional which, void **handle);

/* The error for one that this build has left out. */
MUST_CHECK struct error *optional_left_out(enum optional which);

/* A function of the library whose handle is in the caller's variable `library`. */
#define FROM_LIBRARY(function) ((__typeof__(&(function)))dlsym(library, #function))
