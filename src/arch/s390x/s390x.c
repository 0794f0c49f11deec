#include "arch/s390x/s390x.h"

#include <elf.h>

#include "base/macros.h"

enum { R6 = 6, R11 = 11, R13 = 13, R14, R15, F8 = 24, PSWA = 65, SAVE_AREA_SIZE = 160 };

// clang-format off
static const char *const register_names[] = {
    [0] =   "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7",
            "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    [16] =  "f0", "f2", "f4", "f6", "f1", "f3", "f5", "f7",
            "f8", "f10", "f12", "f14", "f9", "f11", "f13", "f15",
    [48] =  "a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7",
            "a8", "a9", "a10", "a11", "a12", "a13", "a14", "a15",
    [64] =  "pswm", "pswa",
    [68] =  "v16", "v18", "v20", "v22", "v17", "v19", "v21", "v23",
            "v24", "v26", "v28", "v30", "v25", "v27", "v29", "v31",
};
// clang-format on

static const struct row entry_row = {
    .cfa = {.kind = RULE_SUM, .base = R15, .offset = SAVE_AREA_SIZE},
    .return_column = R14,
};

#define SAVED(number, from, at)                                                                    \
    {                                                                                              \
        .kind = RULE_LOAD, .column = (number), .base = (from), .offset = (at)                      \
    }

/* The ABI has a back chain in place of frame pointers: a frame starts with its caller's r15. */
static const struct row frame_pointer_row = {
    .cfa = {.kind = RULE_LOAD, .base = R15, .addend = SAVE_AREA_SIZE},
    .return_column = R14,
    .rule_count = 1,
    .rules = {SAVED(R14, BASE_CFA, 8 * R14 - SAVE_AREA_SIZE)},
};

/* The kernel saves the PSW, r0 to r15, 72 bytes of other registers, and f0 to f15, from `at` bytes
 * above the stack pointer. DWARF takes the even floating-point registers of each eight first. */
#define FOUR_SAVED(number, at, stride)                                                             \
    SAVED(number, R15, at), SAVED((number) + 1, R15, (at) + (stride)),                             \
        SAVED((number) + 2, R15, (at) + 2 * (stride)),                                             \
        SAVED((number) + 3, R15, (at) + 3 * (stride))
#define GENERAL(first, at)          FOUR_SAVED(first, (at) + 16 + 8 * (first), 8)
#define FLOATING(number, first, at) FOUR_SAVED(number, (at) + 216 + 8 * (first), 16)
#define SIGNAL_ROW(at)                                                                             \
    {                                                                                              \
        .cfa = {RULE_LOAD, .base = R15, .addend = SAVE_AREA_SIZE, .offset = (at) + 16 + 8 * R15},  \
        .return_column = PSWA, .is_signal_frame = true, .rule_count = 33,                          \
        .rules = {GENERAL(0, at),      GENERAL(4, at),      GENERAL(8, at),                        \
                  GENERAL(12, at),     FLOATING(16, 0, at), FLOATING(20, 1, at),                   \
                  FLOATING(24, 8, at), FLOATING(28, 9, at), SAVED(PSWA, R15, (at) + 8)},           \
    }

/* A handler with SA_SIGINFO gets them in a ucontext_t, after a siginfo_t. */
static const struct row plain_signal_row = SIGNAL_ROW(SAVE_AREA_SIZE + 16);
static const struct row siginfo_signal_row = SIGNAL_ROW(SAVE_AREA_SIZE + 8 + 128 + 40);

static const struct signal_stub signal_stubs[] = {
    {&plain_signal_row, 2, {0x0a, 119}},   /* svc SYS_sigreturn */
    {&siginfo_signal_row, 2, {0x0a, 173}}, /* svc SYS_rt_sigreturn */
    {0},
};

const struct arch arch_s390x = {
    .name = "s390x",
    .elf_machine = EM_S390,
    .big_endian = true,
    .register_names = register_names,
    .register_name_count = COUNT_OF(register_names),
    .register_prefix = "%",
    .misnumbered = 0xffff0000,
    .sp = R15,
    .fp = R11,
    .pc = PSWA,
    .callee_saved = ((2U << R13) - (1U << R6)) | UINT32_MAX << F8,
    .cfa_above_sp = SAVE_AREA_SIZE,
    .stack_alignment = 8,
    .code_address_mask = UINT64_MAX,
    .entry_row = &entry_row,
    .ends_with_call = s390x_ends_with_call,
    .relocate = s390x_relocate,
    .read_core_note = s390x_read_core_note,
    .find_system_call = s390x_find_system_call,
    .read_plt_stub = s390x_read_plt_stub,
    .frame_pointer_row = &frame_pointer_row,
    .signal_stubs = signal_stubs,
    .is_in_linker_stub = s390x_is_in_linker_stub,
};
