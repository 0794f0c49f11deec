/* Distances count halfwords from an instruction's start. They are in its third and fourth bytes if
 * they are short, and in the two after those as well if they are long. */
#include "arch/s390x/rewriter.h"

#include "arch/s390x/s390x.h"

enum {
    JUMP_SIZE = 6,
    SHORT_JUMP_SIZE = 4,
    JUMP = 0xc0f4,             /* jg */
    SHORT_JUMP = 0xa7f4,       /* j */
    LOAD_ADDRESS = 0xc000,     /* larl, with its register 4 bits up */
    SHORT_JUMP_NEVER = 0xa704, /* brc 0, with its condition 4 bits up */
    BRANCH_TO_REGISTER = 0x07, /* bcr */
    BRANCH_TO_ADDRESS = 0x47,  /* bc */
    REGISTER_FIELD = 0x00f0,
};

enum form { PLAIN, TRAP, SHORT_BRANCH, LONG_BRANCH, LONG_CALL, LONG_OPERAND, IMMOVABLE };

/* The instruction's bytes, from the top of 48 bits. The first that matches holds. */
static const struct {
    uint64_t mask, bits;
    enum form form;
} forms[] = {
    {0xff0f00000000, 0xc00400000000, LONG_BRANCH},  /* brcl */
    {0xff0f00000000, 0xcc0600000000, LONG_BRANCH},  /* brcth */
    {0xff0f00000000, 0xc00500000000, LONG_CALL},    /* brasl */
    {0xff0f00000000, 0xc00000000000, LONG_OPERAND}, /* larl */
    {0xfd0000000000, 0xc40000000000, LONG_OPERAND}, /* loads, stores, comparisons and exrl */
    {0xff0f00000000, 0xa70500000000, IMMOVABLE},    /* bras, which data may follow */
    {0xff0c00000000, 0xa70400000000, SHORT_BRANCH}, /* brc, brct, brctg */
    {0xfe0000000000, 0x840000000000, SHORT_BRANCH}, /* brxh, brxle */
    {0xff00000000de, 0xec0000000044, SHORT_BRANCH}, /* brxhg, brxlg, cgrj, clgrj */
    {0xff00000000fe, 0xec0000000076, SHORT_BRANCH}, /* crj, clrj */
    {0xff00000000fc, 0xec000000007c, SHORT_BRANCH}, /* cgij, clgij, cij, clij */
    {0xb70000000000, 0x050000000000, IMMOVABLE},    /* balr, basr, bal, bas */
    {0xff0000000000, 0x0c0000000000, IMMOVABLE},    /* bassm */
    {0xfd0000000000, 0xc50000000000, IMMOVABLE},    /* bprp, bpp */
    {0xfffe00000000, 0xe56000000000, IMMOVABLE},    /* tbegin, tbeginc */
    {0xff0000000000, 0x0a0000000000, TRAP},         /* svc */
    {0, 0, PLAIN},
};

static uint64_t bits_of(const struct original *original)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < JUMP_SIZE; i++)
        bits = bits << 8 | (i < original->size ? original->bytes[i] : 0);
    return bits;
}

static enum form form_of(uint64_t bits)
{
    size_t i = 0;
    while ((bits & forms[i].mask) != forms[i].bits)
        i++;
    return forms[i].form;
}

static enum mobility mobility(const struct original *original)
{
    enum form form = form_of(bits_of(original));
    return form == IMMOVABLE   ? MOBILITY_NONE
           : form == TRAP      ? MOBILITY_POOR
           : form == LONG_CALL ? MOBILITY_CALL
                               : MOBILITY_FREE;
}

static void add_long(struct trampolines *out, uint16_t opcode, struct destination destination)
{
    uint64_t halfwords = (destination.address - out->code.size) / 2;
    if (!destination.is_trampoline)
        vector_push(&out->fixups, out->code.size);
    buffer_integer(&out->code, opcode, sizeof opcode);
    buffer_integer(&out->code, halfwords, sizeof(int32_t));
}

static void add_jump(struct trampolines *out, struct destination destination)
{
    add_long(out, JUMP, destination);
}

static void begin_hook(struct trampolines *out)
{
    buffer_integer(&out->code, 0xe3f0fff0ff71, 6); /* lay %r15, -16(%r15) */
    buffer_integer(&out->code, 0xeb01f0000024, 6); /* stmg %r0, %r1, 0(%r15) */
}

/* The hook's argument is in r0. */
static void end_hook(struct trampolines *out, enum patch_hook hook)
{
    add_long(out, 0xc418, (struct destination){hook * ARCH_WORD_SIZE, true}); /* lgrl %r1, HOOK */
    buffer_integer(&out->code, 0x0d11, 2);                                    /* basr %r1, %r1 */
    buffer_integer(&out->code, 0xeb01f0000004, 6); /* lmg %r0, %r1, 0(%r15) */
    buffer_integer(&out->code, 0x41f0f010, 4);     /* la %r15, 16(%r15) */
}

static void add_timing_hook(struct trampolines *out, enum patch_hook hook, uint64_t address)
{
    begin_hook(out);
    add_long(out, LOAD_ADDRESS, (struct destination){address});
    end_hook(out, hook);
}

static void add_hook(struct trampolines *out, uint64_t function)
{
    add_timing_hook(out, PATCH_HOOK_ENTRY, function);
}

static bool can_hook_exit(const struct original *exit)
{
    return exit->bytes[0] == BRANCH_TO_REGISTER || exit->bytes[0] == BRANCH_TO_ADDRESS;
}

/* Both kinds of branch have their condition in the same place. */
static void add_exit_hook(struct trampolines *out, const struct original *exit, bool passes_target)
{
    size_t start = out->code.size;
    unsigned not_taken = exit ? ~exit->bytes[1] & REGISTER_FIELD : 0;
    if (not_taken)
        buffer_integer(&out->code, (uint32_t)(SHORT_JUMP_NEVER | not_taken) << 16, SHORT_JUMP_SIZE);
    begin_hook(out);
    uint32_t operand = 0;
    if (exit && passes_target)
        operand = bits_of(exit) >> 16 & (exit->bytes[0] == BRANCH_TO_ADDRESS ? 0xfffff : 0xf0000);
    buffer_integer(&out->code, 0x41000000 | operand, 4); /* la %r0, TARGET */
    end_hook(out, PATCH_HOOK_EXIT);
    if (not_taken)
        buffer_patch(&out->code, start + 2, (out->code.size - start) / 2, sizeof(int16_t));
}

/* The branch now skips one jump to reach another. */
static void add_short_branch(struct trampolines *out, const struct original *original,
                             struct destination taken)
{
    size_t field = out->code.size + 2;
    buffer_bytes(&out->code, original->bytes, original->size);
    buffer_patch(&out->code, field, (original->size + SHORT_JUMP_SIZE) / 2, sizeof(int16_t));
    buffer_integer(&out->code, SHORT_JUMP, sizeof(uint16_t));
    buffer_integer(&out->code, (SHORT_JUMP_SIZE + JUMP_SIZE) / 2, sizeof(int16_t));
    add_jump(out, taken);
}

static void add_moved(struct trampolines *out, const struct original *original,
                      struct destination taken)
{
    uint64_t bits = bits_of(original);
    uint16_t opcode = bits >> 32;
    struct destination operand = {original->address + 2L * (int32_t)bits};
    switch (form_of(bits)) {
    case SHORT_BRANCH:
        return add_short_branch(out, original, taken);
    case LONG_BRANCH:
        return add_long(out, opcode, taken);
    case LONG_OPERAND:
        return add_long(out, opcode, operand);
    case LONG_CALL: /* the callee returns to the file, where unwinders expect its caller */
        add_long(out, LOAD_ADDRESS | (opcode & REGISTER_FIELD),
                 (struct destination){original->address + original->size});
        return add_jump(out, operand);
    default:
        return buffer_bytes(&out->code, original->bytes, original->size);
    }
}

const struct rewriter rewriter_s390x = {
    .arch = &arch_s390x,
    .jump_size = JUMP_SIZE,
    .mobility = mobility,
    .add_hook = add_hook,
    .add_timing_hook = add_timing_hook,
    .add_exit_hook = add_exit_hook,
    .can_hook_exit = can_hook_exit,
    .add_moved = add_moved,
    .add_jump = add_jump,
};
