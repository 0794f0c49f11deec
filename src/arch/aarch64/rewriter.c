/* A jump takes the place of exactly one instruction, so there is always room for it. */
#include "arch/aarch64/rewriter.h"

#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/encoding.h"
#include "base/macros.h"

enum { PAGE_BITS = 12, LINK = 30, ZERO = 31, SCRATCH = 16 };

static void emit(struct trampolines *out, uint32_t word)
{
    buffer_integer(&out->code, word, A64_SIZE);
}

static void emit_relative(struct trampolines *out, uint32_t word, struct destination destination)
{
    if (!destination.is_trampoline)
        vector_push(&out->fixups, out->code.size);
    emit(out, word);
}

static void add_jump(struct trampolines *out, struct destination destination)
{
    uint64_t words = (destination.address - out->code.size) / A64_SIZE;
    emit_relative(out, 0x14000000 | (words & 0x3ffffff), destination); /* b */
}

static void add_page(struct trampolines *out, unsigned reg, struct destination destination)
{
    uint32_t pages = (destination.address >> PAGE_BITS) - (out->code.size >> PAGE_BITS);
    emit_relative(out, 0x90000000 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | reg,
                  destination); /* adrp */
}

static void add_address(struct trampolines *out, unsigned reg, uint64_t address)
{
    add_page(out, reg, (struct destination){address});
    emit(out, 0x91000000 | (address % (1 << PAGE_BITS)) << 10 | reg << 5 | reg); /* add */
}

static void begin_hook(struct trampolines *out)
{
    emit(out, 0xa9bf7bf0); /* stp x16, x30, [sp, -16]! */
}

/* The hook's argument is in x16. */
static void end_hook(struct trampolines *out, enum patch_hook hook)
{
    add_page(out, LINK, (struct destination){0, true});
    emit(out, 0xf94003de | hook << 10); /* ldr x30, [x30, HOOK] */
    emit(out, 0xd63f03c0);              /* blr x30 */
    emit(out, 0xa8c17bf0);              /* ldp x16, x30, [sp], 16 */
}

static void add_timing_hook(struct trampolines *out, enum patch_hook hook, uint64_t address)
{
    begin_hook(out);
    add_address(out, SCRATCH, address);
    end_hook(out, hook);
}

static void add_hook(struct trampolines *out, uint64_t function)
{
    add_timing_hook(out, PATCH_HOOK_ENTRY, function);
}

static void add_exit_hook(struct trampolines *out, const struct original *jump, bool passes_target)
{
    unsigned target = passes_target ? a64_word(jump->bytes, jump->size) >> 5 & 31 : ZERO;
    begin_hook(out);
    emit(out, 0xaa0003e0 | target << 16 | SCRATCH); /* mov x16, TARGET */
    end_hook(out, PATCH_HOOK_EXIT);
}

/* An instruction that is being moved. */
struct move {
    uint32_t word;
    uint64_t address;
    struct destination taken;
};

static void move_jump(struct trampolines *out, struct move move)
{
    add_jump(out, move.taken);
}

/* The callee returns to the file, where unwinders and exception tables expect its caller. */
static void move_call(struct trampolines *out, struct move move)
{
    add_address(out, LINK, move.address + A64_SIZE);
    add_jump(out,
             (struct destination){move.address + A64_SIZE * a64_signed_bits(move.word, 0, 26)});
}

/* The branch now skips one jump to reach another. */
static void move_branch(struct trampolines *out, struct move move)
{
    bool tests_bit = (move.word & 0x7e000000) == 0x36000000;
    emit(out, (move.word & ~((tests_bit ? 0x3fffU : 0x7ffffU) << 5)) | 2 << 5);
    emit(out, 0x14000002); /* b .+8 */
    add_jump(out, move.taken);
}

static void move_address(struct trampolines *out, struct move move)
{
    uint64_t address = a64_adr_value(move.word, move.address);
    if (a64_is_adrp(move.word))
        add_page(out, move.word % 32, (struct destination){address});
    else if (move.word % 32 != ZERO)
        add_address(out, move.word % 32, address);
}

static void move_literal_load(struct trampolines *out, struct move move)
{
    static const uint32_t loads[] = {0xb9400000, 0xf9400000, 0xb9800000}; /* ldr w, ldr x, ldrsw */
    unsigned reg = move.word % 32, kind = move.word >> 30;
    if (reg == ZERO || kind == COUNT_OF(loads)) /* a prefetch */
        return;
    add_address(out, reg, move.address + A64_SIZE * a64_signed_bits(move.word, 5, 19));
    emit(out, loads[kind] | reg << 5 | reg);
}

static void move_as_it_is(struct trampolines *out, struct move move)
{
    emit(out, move.word);
}

/* The first that matches holds. */
static const struct form {
    uint32_t mask, bits;
    enum mobility mobility;
    void (*move)(struct trampolines *out, struct move move);
} forms[] = {
    {0xfc000000, 0x14000000, MOBILITY_FREE, move_jump},         /* b */
    {0xfc000000, 0x94000000, MOBILITY_CALL, move_call},         /* bl */
    {0xff000000, 0x54000000, MOBILITY_FREE, move_branch},       /* b.cond */
    {0x7c000000, 0x34000000, MOBILITY_FREE, move_branch},       /* cbz, cbnz, tbz, tbnz */
    {0x1f000000, 0x10000000, MOBILITY_FREE, move_address},      /* adr, adrp */
    {0x3f000000, 0x18000000, MOBILITY_FREE, move_literal_load}, /* into a general register */
    {0x3f000000, 0x1c000000, MOBILITY_NONE},                    /* into a vector register */
    {0xfee00000, 0xd6200000, MOBILITY_NONE},                    /* blr, and its signed kinds */
    {0xff000000, 0xd4000000, MOBILITY_POOR, move_as_it_is},     /* svc, brk */
    {0, 0, MOBILITY_FREE, move_as_it_is},
};

static const struct form *form_of(uint32_t word)
{
    const struct form *form = forms;
    while ((word & form->mask) != form->bits)
        form++;
    return form;
}

static enum mobility mobility(const struct original *original)
{
    return form_of(a64_word(original->bytes, original->size))->mobility;
}

static void add_moved(struct trampolines *out, const struct original *original,
                      struct destination taken)
{
    uint32_t word = a64_word(original->bytes, original->size);
    form_of(word)->move(out, (struct move){word, original->address, taken});
}

const struct rewriter rewriter_aarch64 = {
    .arch = &arch_aarch64,
    .jump_size = A64_SIZE,
    .mobility = mobility,
    .add_hook = add_hook,
    .add_timing_hook = add_timing_hook,
    .add_exit_hook = add_exit_hook,
    .add_moved = add_moved,
    .add_jump = add_jump,
};
