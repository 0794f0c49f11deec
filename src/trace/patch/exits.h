/* Finds every way out of the counted functions, and has it hooked, so that their calls can be
 * timed: returns, and jumps to other functions. Exceptions and longjmp are hooked where they land.
 * A tail call into another file is hooked where it returns, if all such places are known.
 * A function is timed only if none of its exits is missed. */
#pragma once

#include "trace/patch/layout.h"

struct exit_clues {
    const struct entries *functions; /* all of the file's, counted or not */
    struct inference *inference;
    struct map setjmp_stubs; /* as a set: a call to one of these returns twice */
    struct map exported;     /* likewise: other files may call these */
};

/* Adds to the layout, which has the counted entries, and sets the timing of each. */
void exits_patch(struct layout *layout, struct entries *counted, const struct exit_clues *clues);
