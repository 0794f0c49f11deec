#include "arch/s390x/s390x.h"

#include <elf.h>

#include "base/macros.h"

enum { R6 = 6, R11 = 11, R13 = 13, R14, R15, F8 = 24, PSWA = 65, SAVE_AREA_SIZE = 160 };

static const char *const register_names[] = {
    "r0",  "r1",  "r2",  "r3",  "r4", "r5",  "r6",  "r7",  "r8",          "r9",   "r10", "r11",
    "r12", "r13", "r14", "r15", "f0", "f2",  "f4",  "f6",  "f1",          "f3",   "f5",  "f7",
    "f8",  "f10", "f12", "f14", "f9", "f11", "f13", "f15", [64] = "pswm", "pswa",
};

static const struct row entry_row = {
    .cfa = {.kind = RULE_SUM, .base = R15, .offset = SAVE_AREA_SIZE},
    .return_column = R14,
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
    .code_address_mask = UINT64_MAX,
    .entry_row = &entry_row,
    .ends_with_call = s390x_ends_with_call,
    .relocate = s390x_relocate,
    .read_plt_stub = s390x_read_plt_stub,
};
