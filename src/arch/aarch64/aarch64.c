#include "arch/aarch64/aarch64.h"

#include <elf.h>

#include "base/macros.h"

enum { X19 = 19, X29 = 29, X30, SP, PC, RA_SIGN_STATE = 34, ADDRESS_BITS = 48 };

// clang-format off
static const char *const register_names[] = {
    [0] =   "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7",
            "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15",
            "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23",
            "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",
            "pc",
    [46] =  "vg", "ffr",
    [48] =  "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7",
            "p8", "p9", "p10", "p11", "p12", "p13", "p14", "p15",
    [64] =  "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
            "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15",
            "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",
            "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31",
    [96] =  "z0", "z1", "z2", "z3", "z4", "z5", "z6", "z7",
            "z8", "z9", "z10", "z11", "z12", "z13", "z14", "z15",
            "z16", "z17", "z18", "z19", "z20", "z21", "z22", "z23",
            "z24", "z25", "z26", "z27", "z28", "z29", "z30", "z31",
};
// clang-format on

static const struct row entry_row = {
    .cfa = {.kind = RULE_SUM, .base = SP},
    .return_column = X30,
};

#define SAVED(number, from, at)                                                                    \
    {                                                                                              \
        .kind = RULE_LOAD, .column = (number), .base = (from), .offset = (at)                      \
    }

/* x29 points at the pair. The CFA is right if the pair is at the top of the frame, as in generated
 * code; compilers may put it lower. */
static const struct row frame_pointer_row = {
    .cfa = {.kind = RULE_SUM, .base = X29, .offset = 16},
    .return_column = X30,
    .is_return_signed = true,
    .rule_count = 2,
    .rules = {SAVED(X29, BASE_CFA, -16), SAVED(X30, BASE_CFA, -8)},
};

/* The stack pointer points at a siginfo_t and a ucontext_t, which has x0 to x30, sp and pc. */
#define IN_CONTEXT(n) SAVED(n, SP, 128 + 184 + 8 * (n))
#define FOUR_IN_CONTEXT(n)                                                                         \
    IN_CONTEXT(n), IN_CONTEXT((n) + 1), IN_CONTEXT((n) + 2), IN_CONTEXT((n) + 3)

static const struct row signal_row = {
    .cfa = IN_CONTEXT(SP),
    .return_column = PC,
    .is_signal_frame = true,
    .rule_count = PC + 1,
    .rules = {FOUR_IN_CONTEXT(0), FOUR_IN_CONTEXT(4), FOUR_IN_CONTEXT(8), FOUR_IN_CONTEXT(12),
              FOUR_IN_CONTEXT(16), FOUR_IN_CONTEXT(20), FOUR_IN_CONTEXT(24), FOUR_IN_CONTEXT(28),
              IN_CONTEXT(PC)},
};

/* mov x8, #SYS_rt_sigreturn; svc #0 */
static const struct signal_stub signal_stubs[] = {
    {&signal_row, 8, {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4}},
    {0},
};

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .register_names = register_names,
    .register_name_count = COUNT_OF(register_names),
    .register_prefix = "",
    .misnumbered = UINT64_C(1) << 63,
    .sp = SP,
    .fp = X29,
    .pc = PC,
    .mapped = {AARCH64_VG},
    .vector_length = AARCH64_VG,
    .callee_saved = (2U << X29) - (1U << X19),
    .stack_alignment = 16,
    .lazy_binding_push = 16, /* stp x16, x30, [sp, -16]! */
    .code_address_mask = (UINT64_C(1) << ADDRESS_BITS) - 1,
    .signing_column = RA_SIGN_STATE,
    .entry_row = &entry_row,
    .ends_with_call = aarch64_ends_with_call,
    .relocate = aarch64_relocate,
    .read_core_note = aarch64_read_core_note,
    .find_system_call = aarch64_find_system_call,
    .read_plt_stub = aarch64_read_plt_stub,
    .frame_pointer_row = &frame_pointer_row,
    .signal_stubs = signal_stubs,
    .is_in_linker_stub = aarch64_is_in_linker_stub,
};
