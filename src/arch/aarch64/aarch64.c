#include "arch/aarch64/aarch64.h"

#include <elf.h>

#include "base/macros.h"

enum { X19 = 19, X29 = 29, X30, SP, PC, ADDRESS_BITS = 48 };

static const char *const register_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",        "x8",  "x9",  "x10", "x11", "x12",
    "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20",       "x21", "x22", "x23", "x24", "x25",
    "x26", "x27", "x28", "x29", "x30", "sp",  "pc",  [64] = "v0", "v1",  "v2",  "v3",  "v4",  "v5",
    "v6",  "v7",  "v8",  "v9",  "v10", "v11", "v12", "v13",       "v14", "v15", "v16", "v17", "v18",
    "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26",       "v27", "v28", "v29", "v30", "v31",
};

static const struct row entry_row = {
    .cfa = {.kind = RULE_SUM, .base = SP},
    .return_column = X30,
};

const struct arch arch_aarch64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .register_names = register_names,
    .register_name_count = COUNT_OF(register_names),
    .register_prefix = "",
    .sp = SP,
    .fp = X29,
    .pc = PC,
    .callee_saved = (2U << X29) - (1U << X19),
    .code_address_mask = (UINT64_C(1) << ADDRESS_BITS) - 1,
    .entry_row = &entry_row,
    .ends_with_call = aarch64_ends_with_call,
    .relocate = aarch64_relocate,
    .read_plt_stub = aarch64_read_plt_stub,
};
