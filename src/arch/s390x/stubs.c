/* The few instructions that must be recognized without a decoder. */
#include "arch/s390x/s390x.h"
#include "base/cursor.h"

bool s390x_ends_with_call(const uint8_t *code, size_t size)
{
    enum { BASR = 0x0d, BAS = 0x4d, BRAS = 0xa7, BRASL = 0xc0, AND_SAVE = 5 };
    const uint8_t *end = code + size;
    return (size >= 6 && end[-6] == BRASL && (end[-5] & 15) == AND_SAVE) ||
           (size >= 4 && end[-4] == BRAS && (end[-3] & 15) == AND_SAVE) ||
           (size >= 4 && end[-4] == BAS) || (size >= 2 && end[-2] == BASR && end[-1] & 15);
}

/* larl %r1, SLOT; lg %r1, 0(%r1); br %r1 [basr %r1, 0; lgf %r1, 12(%r1); jg FIRST; .long OFFSET] */
struct plt_stub s390x_read_plt_stub(const uint8_t *bytes, size_t size, uint64_t link_address)
{
    enum { SHORT_STUB = 16, LONG_STUB = 32, LARL_R1 = 0xc010, BASR_R1 = 0x0d10 };
    struct cursor code = cursor_over(bytes, size, true);
    bool takes_address = cursor_u16(&code) == LARL_R1;
    uint64_t slot = link_address + 2 * cursor_signed(&code, 4);
    if (!takes_address || cursor_unsigned(&code, 6) != 0xe31010000004)
        return (struct plt_stub){PLT_OTHER, SHORT_STUB};
    cursor_u16(&code);
    return (struct plt_stub){PLT_BY_SLOT, cursor_u16(&code) == BASR_R1 ? LONG_STUB : SHORT_STUB,
                             slot};
}

/* Only the three instructions that every call runs. */
bool s390x_is_in_linker_stub(const uint8_t *at, size_t before, size_t after)
{
    for (size_t back = 0; back <= 12 && back <= before; back += 6) {
        const uint8_t *start = at - back;
        size_t size = back + after;
        if (size >= 14 && start[12] == 0x07 && start[13] == 0xf1 && /* br %r1 */
            s390x_read_plt_stub(start, size, 0).kind == PLT_BY_SLOT)
            return true;
    }
    return false;
}
