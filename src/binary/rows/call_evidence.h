/* What a file's instructions can say of a function's callers. */
#pragma once

/* Whether a call can have led to a function. */
enum call_fit {
    CALL_MISSES,  /* it is direct, and no chain of jumps leads from its target to the function */
    CALL_MAY_FIT, /* it is indirect, or its target can leave by an indirect jump, as a stub does */
    CALL_FITS,
};

/* What the code shows of how a function is entered. */
enum caller_signs {
    CALLER_SHOWN,    /* a direct call leads to it, or nothing can be told */
    CALLER_POSSIBLE, /* none does, but it can return */
    CALLER_NEEDLESS, /* nor does it ever return */
    CALLER_PLANTED,  /* and code takes its address, as one that makes a stack does */
};
