/* The loader's variables, such as LD_PRELOAD, are meant for the profiled program, and name
 * libraries that were built for the host's C library. So the starter hides them from the bundled
 * loader by changing their first letter, and the adapter changes it back. */
#pragma once

enum { HIDING_SHOWN = 'L', HIDING_HIDDEN = '\1' };

static inline void hiding_change(char **environment, char from, char to)
{
    for (; *environment; environment++) {
        char *name = *environment;
        if (name[0] == from && name[1] == 'D' && name[2] == '_')
            name[0] = to;
    }
}
