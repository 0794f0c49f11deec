/* The few instructions that must be recognized without a decoder. */
#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/encoding.h"
#include "base/macros.h"

bool aarch64_ends_with_call(const uint8_t *code, size_t size)
{
    if (size < A64_SIZE)
        return false;
    uint32_t word = a64_word(code + size - A64_SIZE, A64_SIZE);
    return (word & 0xfc000000) == 0x94000000 || /* bl */
           (word & 0xfffffc1f) == 0xd63f0000 || /* blr */
           (word & 0xfefff800) == 0xd63f0800;   /* blraa and its kin */
}

static bool skip(struct cursor *code, uint32_t mask, uint32_t pattern)
{
    return (a64_word(code->at, cursor_left(code)) & mask) == pattern && cursor_take(code, A64_SIZE);
}

/* [bti c] [stp x16, x30, [sp, -16]!]
 * adrp x16, SLOT; ldr x17, [x16, SLOT]; add x16, x16, SLOT; [autia1716] br x17; [nop...]
 *
 * The one with the stp calls the loader. */
struct plt_stub aarch64_read_plt_stub(const uint8_t *bytes, size_t size, uint64_t link_address)
{
    const uint32_t all = UINT32_MAX, bti_c = 0xd503245f, save = 0xa9bf7bf0, nop = 0xd503201f;
    struct cursor code = cursor_over(bytes, size, false);
    skip(&code, all, bti_c);
    bool calls_loader = skip(&code, all, save);
    struct cursor operands = code;
    if (!skip(&code, 0x9f00001f, 0x90000010) || !skip(&code, 0xffc003ff, 0xf9400211))
        return (struct plt_stub){PLT_OTHER, A64_SIZE};
    uint64_t page_address = link_address + (operands.at - bytes);
    uint64_t slot = a64_adr_value(cursor_u32(&operands), page_address);
    slot += (uint64_t)a64_bits(cursor_u32(&operands), 10, 12) * ARCH_WORD_SIZE;
    skip(&code, 0xffc003ff, 0x91000210);
    skip(&code, all, 0xd503219f);
    skip(&code, all, 0xd61f0220);
    while (skip(&code, all, nop))
        continue;
    return (struct plt_stub){calls_loader ? PLT_OTHER : PLT_BY_SLOT, code.at - bytes, slot};
}

bool aarch64_is_in_linker_stub(const uint8_t *at, size_t before, size_t after)
{
    /* The earliest start is tried first, so that the stub that calls the loader shows its stp. */
    for (size_t back = before - before % A64_SIZE + A64_SIZE; back;) {
        back -= A64_SIZE;
        struct plt_stub stub = aarch64_read_plt_stub(at - back, back + after, 0);
        if (stub.size > MAX(back, A64_SIZE))
            return stub.kind == PLT_BY_SLOT;
    }
    return false;
}
