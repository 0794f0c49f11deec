/* See arch/translator.h. */
#pragma once

#include <elf.h>

#include "arch/x86_64/translator/layout.h"

#define MACHINE_PLATFORM "x86_64"

/* The program's memory lies between these. The kernel puts nothing there of its own accord, and the
 * sanitizers take it for a program's. */
#define MACHINE_LOWEST_ADDRESS  0x550000000000
#define MACHINE_HIGHEST_ADDRESS 0x555000000000
/* What does not fit there goes below this. */
#define MACHINE_OVERFLOW_ADDRESS 0x500000000000

/* The kernel runs a system call for a jump to this page. */
#define MACHINE_LEGACY_CALL_PAGE 0xffffffffff600000

enum {
    MACHINE_ELF = EM_X86_64,
    MACHINE_PAGE = 4096,
    MACHINE_LOW_MAPPING = 0x40, /* the flag of mmap that asks for a low address */
    MACHINE_RED_ZONE = 128,
    MACHINE_RETURN_POPS = 8,
    MACHINE_SMALLEST_SIGNAL_STACK = 2048,
    MACHINE_LONGEST_INSTRUCTION = 15,
    MACHINE_SYSTEM_CALL_SIZE = 2,
    MACHINE_FLAGS = 0x8d5, /* the six that arithmetic sets */
    MACHINE_REGISTERS = 16,
    MACHINE_NO_REGISTER = MACHINE_REGISTERS,
    MACHINE_THREAD_POINTER,
    MACHINE_LOOKUP_ENTRIES = 1 << 16, /* an address is looked up by its remainder */
    /* RAX and RCX, for machine_signal_take. A lower value is one more than a register's number. */
    MACHINE_BORROWED_USUALLY = 32,
};

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11 };

struct machine_thread {
    uint64_t registers[MACHINE_REGISTERS];
    uint64_t flags;
    uint64_t transfer_target;
    MACHINE_THREAD_MEMBERS
    /* From the kernel's frame for the latest signal. */
    uint64_t trap_error, trap_number, trap_address, segments, frame_flags;
    struct _fpx_sw_bytes vector_layout;
};

_Static_assert(offsetof(struct machine_thread, engine_stack) == THREAD_STACK &&
                   offsetof(struct machine_thread, is_alive) == THREAD_IS_ALIVE,
               "the offsets are out of date");

struct machine_instruction {
    uint8_t bytes[MACHINE_LONGEST_INSTRUCTION];
    uint8_t opcode;
    uint8_t modrm_offset;
    uint8_t rex_xb;    /* those two bits, however they are encoded */
    uint8_t spare;     /* a register that it does not use, and that its ModRM byte can name */
    uint16_t pops;     /* by a return, beside the address */
    bool is_relative;  /* it has a memory operand relative to RIP */
    bool is_plain_lea; /* of 64 bits */
    bool has_fs, has_short_addresses;
    bool aborts;      /* it is XBEGIN */
    uint64_t operand; /* the address of that operand */
};

static inline uint64_t machine_sp(const struct machine_thread *thread)
{
    return thread->registers[RSP];
}

static inline void machine_set_sp(struct machine_thread *thread, uint64_t sp)
{
    thread->registers[RSP] = sp;
}

static inline long machine_call_number(const struct machine_thread *thread)
{
    return (int)thread->registers[RAX];
}

static inline void machine_call_arguments(const struct machine_thread *thread, uint64_t six[6])
{
    static const uint8_t numbers[] = {RDI, RSI, RDX, R10, R8, R9};
    for (size_t i = 0; i < sizeof numbers; i++)
        six[i] = thread->registers[numbers[i]];
}

static inline void machine_call_return(struct machine_thread *thread, long result)
{
    thread->registers[RAX] = result;
    thread->registers[RCX] = thread->pc;
    thread->registers[R11] = thread->flags;
}

static inline struct machine_thread *machine_current_thread(void)
{
    struct machine_thread *thread;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(thread) : "i"(FAST_MACHINE));
    return thread;
}
