/* The environment that a program sees, which is the one that it was meant to have; and that of a
 * program that is about to be started: with the agent if it can load that, and otherwise without.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "agent/common/exec.h"

enum {
    ENVIRONMENT_ADDED = 3,              /* the variables that the agent puts at the end */
    ENVIRONMENT_MOST_ON_STACK = 2 << 10 /* a thread's stack may be small */
};

struct environment {
    char *const *variables;
    const char *program; /* or NULL */
    bool is_searched;    /* the program is looked up in PATH */
    enum exec_course course;

    bool is_welcome; /* whether the new program may have the agent */
    size_t room;     /* the bytes that a copy takes; 0 if none is needed */
    size_t count;
    const char *library, *preloaded, *sanitizer_options;

    char **copy; /* the room, if the caller has it on its stack; or NULL */
};

/* Points `environ` at a copy without what leads to the agent. `library` is as in LD_PRELOAD. The
 * first list stays as it is, since the kernel's auxiliary vector is found by its end.
 * The copy too lies between main's `arguments` and that vector, for programs that look there. */
void environment_hide(const char *library, char *const *arguments);

/* The rest is safe after a vfork. */

/* Takes the first four members, and fills in the rest but for `copy`. `path` is the file
 * that `library` stands for. */
void environment_examine(struct environment *given, const char *library, const char *path);

/* Takes a struct environment, and points its `variables` at a corrected copy, memory permitting. */
void environment_rewrite(void *context);

/* Frees the calling thread's last copy that was not on its stack. */
void environment_release(void *unused);
