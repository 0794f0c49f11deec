/* An architecture is data. Every build knows all of them, whatever machine it runs on;
 * only host.h is compiled for that machine alone. All of them have 64-bit words. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "arch/row.h"
#include "base/cursor.h"

enum {
    ARCH_WORD_SIZE = 8,
    ARCH_WALKED_REGISTERS = 32, /* a walk tracks the registers with numbers below this */
    ARCH_MAPPED_REGISTERS = 1,  /* and so many more, whose numbers an architecture lists */
    ARCH_CALL_CONTEXT = 4,      /* the size of the longest instruction for a system call */
    ARCH_CODE_CONTEXT = 16,     /* bytes of code that suffice to recognize a call or a stub */
};

/* A thread's registers in one frame. Those below ARCH_WALKED_REGISTERS are at their DWARF numbers;
 * registers_set and registers_get know where the others are. */
struct registers {
    uint64_t pc;
    uint64_t known; /* a bit for each valid entry of `value` */
    uint64_t value[ARCH_WALKED_REGISTERS + ARCH_MAPPED_REGISTERS];
};

enum { NO_SYSTEM_CALL = -1 };

struct system_call {
    long number;           /* or NO_SYSTEM_CALL */
    uint64_t arguments[6]; /* only if it is waiting */
    bool is_waiting;       /* and has not just returned */
};

/* Whether a call with that result was cut short by a signal: EINTR, or one of the kernel's requests
 * to start it again. */
static inline bool system_call_was_interrupted(int64_t result)
{
    return result == -4 || (result >= -516 && result <= -512);
}

/* What a piece of a procedure linkage table does. */
struct plt_stub {
    enum {
        PLT_OTHER,
        PLT_BY_SLOT,  /* jumps through the pointer at the link-time address `target` */
        PLT_BY_INDEX, /* has the loader bind the table's relocation number `target` */
    } kind;
    uint32_t size; /* never 0 */
    uint64_t target;
};

/* One relocation of an object file, with the addresses that its type may combine. */
struct relocation {
    uint32_t type;
    int64_t addend;
    uint64_t place, symbol;
    uint64_t table, slot; /* the global offset table, and the symbol's entry in it */
    uint8_t *field;
    size_t room; /* the bytes from the field to the end of its section */
};

/* The code that a signal handler returns to. A size of 0 ends a list of them. */
struct signal_stub {
    const struct row *row;
    uint8_t size;
    uint8_t code[ARCH_CODE_CONTEXT - 1];
};

struct arch {
    const char *name;
    uint16_t elf_machine;
    bool big_endian;

    const char *const *register_names; /* by number, with gaps */
    size_t register_name_count;
    const char *register_prefix; /* what the assembler wants before a name */
    /* A bit for each register that a directive must give by number. Bit 63 is for all from 63 up.
     */
    uint64_t misnumbered;
    uint8_t sp, fp, pc;
    uint8_t mapped[ARCH_MAPPED_REGISTERS]; /* the higher numbers that a walk tracks; 0 for none */
    uint8_t vector_length;   /* the register with a scalable vector's size in words; or 0 */
    uint32_t callee_saved;   /* a bit for each register that a call preserves, sp apart */
    int32_t cfa_above_sp;    /* the CFA less the caller's stack pointer */
    uint8_t stack_alignment; /* the CFA is a multiple of this in a call that keeps the ABI */
    uint8_t
        lazy_binding_push; /* bytes that a PLT pushes with the return address, if no call does */
    uint64_t code_address_mask; /* strips what is not address from a signed return address */
    uint8_t signing_column;     /* the pseudo-register that says whether it is signed; 0 for none */

    const struct row *entry_row;         /* at a function's first instruction */
    const struct row *frame_pointer_row; /* in the body of one that keeps a frame pointer */
    const struct signal_stub *signal_stubs;

    /* Whether the address is in one of the linker's stubs, where the entry row holds. There are
     * `before` and `after` bytes of code around it. NULL if the linker writes CFI for them. */
    bool (*is_in_linker_stub)(const uint8_t *at, size_t before, size_t after);

    /* Whether the code could end with a call instruction. */
    bool (*ends_with_call)(const uint8_t *code, size_t size);

    /* Fills in the field; what depends on a thread or on the final link gets a harmless value.
     * Returns what assembly adds to the symbol for this type, such as "@GOTPCREL", ":lo12:" or "";
     * NULL if the type is unknown or the field does not fit. */
    const char *(*relocate)(const struct relocation *relocation);

    struct plt_stub (*read_plt_stub)(const uint8_t *code, size_t size, uint64_t link_address);

    /* Takes what a note in a core says of a thread's registers. Of NT_PRSTATUS it gets `pr_reg`. */
    void (*read_core_note)(const struct arch *arch, uint32_t type, struct cursor note,
                           struct registers *registers);

    /* By that `pr_reg`, and by ARCH_CALL_CONTEXT bytes of code on each side of the thread's
     * address. */
    struct system_call (*find_system_call)(struct cursor status, const uint8_t *at);
};

/* Where a struct registers has the register with a DWARF number; -1 if a walk does not track it. */
static inline int arch_register_index(const struct arch *arch, uint64_t number)
{
    if (number < ARCH_WALKED_REGISTERS)
        return (int)number;
    for (int i = 0; i < ARCH_MAPPED_REGISTERS; i++)
        if (arch->mapped[i] == number)
            return ARCH_WALKED_REGISTERS + i;
    return -1;
}

/* These three go by DWARF numbers, arch->pc among them, and ignore one that is not tracked. */
static inline void registers_set(const struct arch *arch, struct registers *registers,
                                 uint64_t number, uint64_t value)
{
    int index = arch_register_index(arch, number);
    if (number == arch->pc) {
        registers->pc = value;
    } else if (index >= 0) {
        registers->value[index] = value;
        registers->known |= UINT64_C(1) << index;
    }
}

static inline void registers_forget(const struct arch *arch, struct registers *registers,
                                    uint64_t number)
{
    int index = arch_register_index(arch, number);
    if (index >= 0)
        registers->known &= ~(UINT64_C(1) << index);
}

static inline bool registers_get(const struct arch *arch, const struct registers *registers,
                                 uint64_t number, uint64_t *value)
{
    int index = arch_register_index(arch, number);
    if (number == arch->pc)
        *value = registers->pc;
    else if (index >= 0 && registers->known >> index & 1)
        *value = registers->value[index];
    else
        return false;
    return true;
}

/* Whether a call leaves the return address in a register, and not on the stack. */
static inline bool arch_has_link_register(const struct arch *arch)
{
    return arch->entry_row->return_column != arch->pc;
}

static inline bool arch_knows_code(const struct arch *arch)
{
    return arch && arch->ends_with_call;
}

/* The stub that the code starts with, or NULL. */
static inline const struct signal_stub *arch_signal_stub(const struct arch *arch,
                                                         const uint8_t *code, size_t size)
{
    for (const struct signal_stub *stub = arch->signal_stubs; stub->size; stub++)
        if (size >= stub->size && *code == *stub->code && memcmp(code, stub->code, stub->size) == 0)
            return stub;
    return NULL;
}

/* NULL for a machine that backstay does not know. */
const struct arch *arch_for_machine(uint16_t elf_machine);

/* NULL for a number that has no usual name. */
const char *arch_register_name(const struct arch *arch, unsigned number);
