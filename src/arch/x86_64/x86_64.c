#include "arch/x86_64/x86_64.h"

#include <elf.h>

#include "base/macros.h"

// clang-format off
static const char *const register_names[] = {
    [0] =   "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",
            "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
            "rip",
    [17] =  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",
            "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
    [33] =  "st0", "st1", "st2", "st3", "st4", "st5", "st6", "st7",
    [41] =  "mm0", "mm1", "mm2", "mm3", "mm4", "mm5", "mm6", "mm7",
    [49] =  "rflags", "es", "cs", "ss", "ds", "fs", "gs",
    [58] =  "fs.base", "gs.base",
    [62] =  "tr", "ldtr", "mxcsr", "fcw", "fsw",
    [67] =  "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23",
            "xmm24", "xmm25", "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31",
    [118] = "k0", "k1", "k2", "k3", "k4", "k5", "k6", "k7",
};
// clang-format on

#define SAVED(name, from, at)                                                                      \
    {                                                                                              \
        .kind = RULE_LOAD, .column = X86_64_##name, .base = (from), .offset = (at)                 \
    }

static const struct row entry_row = {
    .cfa = {.kind = RULE_SUM, .base = X86_64_RSP, .offset = 8},
    .return_column = X86_64_RIP,
    .rule_count = 1,
    .rules = {SAVED(RIP, BASE_CFA, -8)},
};

static const struct row frame_pointer_row = {
    .cfa = {.kind = RULE_SUM, .base = X86_64_RBP, .offset = 16},
    .return_column = X86_64_RIP,
    .rule_count = 2,
    .rules = {SAVED(RBP, BASE_CFA, -16), SAVED(RIP, BASE_CFA, -8)},
};

/* The stack pointer points at a ucontext_t, whose registers start 40 bytes in. */
#define IN_CONTEXT(name, index) SAVED(name, X86_64_RSP, 40 + 8 * (index))

static const struct row signal_row = {
    .cfa = IN_CONTEXT(RSP, 15),
    .return_column = X86_64_RIP,
    .is_signal_frame = true,
    .rule_count = 17,
    .rules = {IN_CONTEXT(RAX, 13), IN_CONTEXT(RDX, 12), IN_CONTEXT(RCX, 14), IN_CONTEXT(RBX, 11),
              IN_CONTEXT(RSI, 9), IN_CONTEXT(RDI, 8), IN_CONTEXT(RBP, 10), IN_CONTEXT(RSP, 15),
              IN_CONTEXT(R8, 0), IN_CONTEXT(R9, 1), IN_CONTEXT(R10, 2), IN_CONTEXT(R11, 3),
              IN_CONTEXT(R12, 4), IN_CONTEXT(R13, 5), IN_CONTEXT(R14, 6), IN_CONTEXT(R15, 7),
              IN_CONTEXT(RIP, 16)},
};

/* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
static const struct signal_stub signal_stubs[] = {
    {&signal_row, 9, {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05}},
    {&signal_row, 7, {0xb8, 15, 0, 0, 0, 0x0f, 0x05}},
    {0},
};

/* The size of a ModRM byte together with the SIB byte and displacement that it calls for. */
static size_t operand_size(const uint8_t *operand, size_t available)
{
    unsigned mod = operand[0] >> 6, base = operand[0] & 7;
    if (mod == 3)
        return 1;
    bool has_sib = base == 4;
    if (has_sib && available > 1)
        base = operand[1] & 7;
    size_t displacement = mod == 1 ? 1 : (mod == 2 || base == 5) ? 4 : 0;
    return 1 + has_sib + displacement;
}

static bool ends_with_call(const uint8_t *code, size_t size)
{
    enum { CALL_DIRECT = 0xe8, GROUP_5 = 0xff, GROUP_5_CALL = 2, LONGEST_CALL = 7 };
    if (size >= 5 && code[size - 5] == CALL_DIRECT)
        return true;
    for (size_t length = 2; length <= MIN(size, LONGEST_CALL); length++) {
        const uint8_t *call = code + size - length;
        if (call[0] == GROUP_5 && (call[1] >> 3 & 7) == GROUP_5_CALL &&
            1 + operand_size(call + 1, length - 1) == length)
            return true;
    }
    return false;
}

const struct arch arch_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .register_names = register_names,
    .register_name_count = COUNT_OF(register_names),
    .register_prefix = "%",
    .sp = X86_64_RSP,
    .fp = X86_64_RBP,
    .pc = X86_64_RIP,
    .callee_saved = 1 << X86_64_RBX | 1 << X86_64_RBP | 1 << X86_64_R12 | 1 << X86_64_R13 |
                    1 << X86_64_R14 | 1 << X86_64_R15,
    .stack_alignment = 16,
    .code_address_mask = UINT64_MAX,
    .entry_row = &entry_row,
    .frame_pointer_row = &frame_pointer_row,
    .signal_stubs = signal_stubs,
    .ends_with_call = ends_with_call,
    .relocate = x86_64_relocate,
    .read_core_note = x86_64_read_core_note,
    .find_system_call = x86_64_find_system_call,
    .read_plt_stub = x86_64_read_plt_stub,
};
