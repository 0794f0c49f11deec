/* What run_instructions.c needs to know of s390x. */
#include "arch/s390x/decoder.h"

#define DECODER decoder_s390x

static const uint8_t floats_by_column[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};

static size_t machine_instruction_size(const uint8_t *bytes)
{
    return (const uint8_t[]){2, 4, 4, 6}[bytes[0] >> 6];
}

/* It aborts on the forms of rnsbg, rosbg and rxsbg that only test, lets troo and its kin have an
 * odd first register, and cuts off the longest distances of larl. */
static bool is_wrong_in_qemu_7(const uint8_t *bytes)
{
    return (bytes[0] == 0xec && (bytes[5] & 0xfc) == 0x54 && bytes[5] != 0x55 && bytes[2] & 0x80) ||
           (bytes[0] == 0xb9 && (bytes[1] & 0xfc) == 0x90 && bytes[3] & 0x10) ||
           (bytes[0] == 0xc0 && !(bytes[1] & 15) && (bytes[2] ^ bytes[2] << 1) & 0x80);
}

/* svc, and sar, lam and lamy, which could take the thread's pointer away. */
static bool machine_must_skip(const uint8_t *bytes)
{
    return bytes[0] == 0x0a || (bytes[0] == 0xb2 && bytes[1] == 0x4e) || bytes[0] == 0x9a ||
           (bytes[0] == 0xeb && bytes[5] == 0x9a) || is_wrong_in_qemu_7(bytes);
}

/* Most opcodes start with one of a few bytes, and many need fields to be zero. */
static void machine_invent(uint8_t *bytes)
{
    static const uint8_t crowded[] = {0xb2, 0xb3, 0xb9, 0xe3, 0xe6, 0xe7, 0xeb, 0xec, 0xed};
    for (unsigned i = 0; i < 6; i++)
        bytes[i] = next_random() & (i == 4 && next_random() % 2 ? 0x0f : 0xff);
    if (next_random() % 4)
        bytes[0] = crowded[next_random() % sizeof crowded];
    if (bytes[0] >> 4 == 0xb && next_random() % 2)
        bytes[2] = 0;
}

static void machine_read(ucontext_t *context, struct machine *machine)
{
    machine->pc = context->uc_mcontext.psw.addr;
    memcpy(machine->registers, context->uc_mcontext.gregs, sizeof context->uc_mcontext.gregs);
    for (unsigned i = 0; i < 16; i++)
        memcpy(&machine->registers[16 + i], &context->uc_mcontext.fpregs.fprs[floats_by_column[i]],
               8);
}

static void machine_write(ucontext_t *context, const struct machine *machine)
{
    const uint64_t condition_code = UINT64_C(3) << 44;
    context->uc_mcontext.psw.addr = machine->pc;
    context->uc_mcontext.psw.mask ^= next_random() & condition_code;
    context->uc_mcontext.fpregs.fpc = 0;
    memcpy(context->uc_mcontext.gregs, machine->registers, sizeof context->uc_mcontext.gregs);
    for (unsigned i = 0; i < 16; i++)
        memcpy(&context->uc_mcontext.fpregs.fprs[floats_by_column[i]], &machine->registers[16 + i],
               8);
}
