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

/* For an address of this process that is readable, but in no known file. */
static inline struct nearby_code nearby_code_in_page(const struct arch *arch, uintptr_t address)
{
    enum { SMALLEST_PAGE_SIZE = 4096 };
    size_t offset = address % SMALLEST_PAGE_SIZE;
    return (struct nearby_code){arch, (const uint8_t *)address, MIN(offset, ARCH_CODE_CONTEXT),
                                MIN(SMALLEST_PAGE_SIZE - offset, ARCH_CODE_CONTEXT)};
}

static inline bool nearby_code_follows_call(struct nearby_code code)
{
    return code.before && code.arch->ends_with_call(code.at - code.before, code.before);
}

/* The row of the stub that a signal handler returns to, if the address is in one; or NULL. Some C
 * libraries and kernels have no CFI for the stub, or the wrong one. */
static inline const struct row *nearby_code_signal_row(struct nearby_code code)
{
    for (size_t back = 0; code.after && back <= code.before; back++) {
        const struct signal_stub *stub =
            arch_signal_stub(code.arch, code.at - back, back + code.after);
        if (stub && stub->size > back)
            return stub->row;
    }
    return NULL;
}

/* The same, for any stub that may lack CFI. The address is that of an interrupted instruction. */
static inline const struct row *nearby_code_stub_row(struct nearby_code code)
{
    const struct arch *arch = code.arch;
    return arch->is_in_linker_stub && arch->is_in_linker_stub(code.at, code.before, code.after)
               ? arch->entry_row
               : nearby_code_signal_row(code);
}
