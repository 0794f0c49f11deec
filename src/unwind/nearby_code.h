/* What the instructions around an address say about it, for those who answer a walk's questions. */
#pragma once

#include "arch/arch.h"
#include "base/macros.h"

/* Up to ARCH_CODE_CONTEXT bytes of code on each side of an address. */
struct nearby_code {
    const struct arch *arch;
    const uint8_t *at;
    size_t before, after;
};

static inline bool nearby_code_follows_call(struct nearby_code code)
{
    return code.before && code.arch->ends_with_call(code.at - code.before, code.before);
}

/* Some C libraries and runtimes have no CFI for the stub, or the wrong one. */
static inline bool nearby_code_is_signal_stub(struct nearby_code code)
{
    for (size_t back = 0; code.after && back <= code.before; back++)
        if (code.arch->signal_return_size(code.at - back, back + code.after) > back)
            return true;
    return false;
}
