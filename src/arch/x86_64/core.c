/* A thread's registers and system call, as a core has them. */
#include <elf.h>

#include "arch/x86_64/x86_64.h"
#include "base/macros.h"

/* The words of a struct user_regs_struct. */
enum {
    R15,
    R14,
    R13,
    R12,
    RBP,
    RBX,
    R11,
    R10,
    R9,
    R8,
    RAX,
    RCX,
    RDX,
    RSI,
    RDI,
    CALL,
    RIP,
    RSP = 19
};

void x86_64_read_core_note(const struct arch *arch, uint32_t type, struct cursor note,
                           struct registers *registers)
{
    static const uint8_t words[] = {RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8,
                                    R9,  R10, R11, R12, R13, R14, R15, RIP};
    for (size_t number = 0; type == NT_PRSTATUS && number < COUNT_OF(words); number++)
        registers_set(arch, registers, number, cursor_word_at(note, words[number]));
}

struct system_call x86_64_find_system_call(struct cursor status, const uint8_t *at)
{
    (void)at;
    static const uint8_t words[] = {RDI, RSI, RDX, R10, R8, R9};
    struct system_call call = {MAX((int32_t)cursor_word_at(status, CALL), NO_SYSTEM_CALL)};
    call.is_waiting =
        call.number != NO_SYSTEM_CALL && system_call_was_interrupted(cursor_word_at(status, RAX));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        call.arguments[i] = cursor_word_at(status, words[i]);
    return call;
}
