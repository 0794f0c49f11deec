#pragma once

#include "arch/arch.h"

/* The DWARF numbers of the System V psABI. */
enum x86_64_register {
    X86_64_RAX,
    X86_64_RDX,
    X86_64_RCX,
    X86_64_RBX,
    X86_64_RSI,
    X86_64_RDI,
    X86_64_RBP,
    X86_64_RSP,
    X86_64_R8,
    X86_64_R9,
    X86_64_R10,
    X86_64_R11,
    X86_64_R12,
    X86_64_R13,
    X86_64_R14,
    X86_64_R15,
    X86_64_RIP,
};

extern const struct arch arch_x86_64;

const char *x86_64_relocate(const struct relocation *relocation);

void x86_64_read_core_note(const struct arch *arch, uint32_t type, struct cursor note,
                           struct registers *registers);
struct system_call x86_64_find_system_call(struct cursor status, const uint8_t *at);

struct plt_stub x86_64_read_plt_stub(const uint8_t *bytes, size_t size, uint64_t link_address);
