/* The stubs that linkers write, with and without indirect branch tracking:
 *
 *     [endbr64] [mov $INDEX, %r11d] [bnd] jmp *SLOT(%rip) [push $INDEX; jmp FIRST]
 *     endbr64; push $INDEX; [bnd] jmp FIRST
 */
#include "arch/x86_64/x86_64.h"
#include "base/cursor.h"

enum { SHORT_STUB = 8, LONG_STUB = 16 };

static bool skip(struct cursor *code, const char *opcode)
{
    size_t size = strlen(opcode);
    return cursor_left(code) >= size && memcmp(code->at, opcode, size) == 0 &&
           cursor_take(code, size);
}

struct plt_stub x86_64_read_plt_stub(const uint8_t *bytes, size_t size, uint64_t link_address)
{
    static const char endbr64[] = "\xf3\x0f\x1e\xfa", move_to_r11d[] = "\x41\xbb", bnd[] = "\xf2",
                      jump_indirect[] = "\xff\x25", push[] = "\x68";
    struct cursor code = cursor_over(bytes, size, false);
    if (skip(&code, endbr64) && skip(&code, push))
        return (struct plt_stub){PLT_BY_INDEX, LONG_STUB, cursor_u32(&code)};
    if (skip(&code, move_to_r11d))
        cursor_u32(&code);
    skip(&code, bnd);
    if (!skip(&code, jump_indirect))
        return (struct plt_stub){PLT_OTHER, SHORT_STUB};
    int64_t displacement = cursor_signed(&code, 4);
    size_t length = code.at - bytes;
    return (struct plt_stub){PLT_BY_SLOT,
                             length > SHORT_STUB || skip(&code, push) ? LONG_STUB : SHORT_STUB,
                             link_address + length + displacement};
}
