/* What run_instructions.c needs to know of aarch64. */
#include "arch/aarch64/decoder.h"

#define DECODER decoder_aarch64

static size_t machine_instruction_size(__attribute__((unused)) const uint8_t *bytes)
{
    return 4;
}

/* svc, and msr, which could take the thread's pointer away. */
static bool machine_must_skip(const uint8_t *bytes)
{
    return bytes[3] == 0xd4 || (bytes[3] == 0xd5 && (bytes[2] & 0xf0) == 0x10);
}

/* Many encodings need fields to be all zeros or all ones. */
static void machine_invent(uint8_t *bytes)
{
    uint32_t word = next_random();
    for (unsigned low = 0; low < 20; low += 5) {
        unsigned choice = next_random() % 8;
        word = choice > 1 ? word : (word & ~(31U << low)) | choice * 31U << low;
    }
    memcpy(bytes, &word, sizeof word);
}

static void *find_record(ucontext_t *context, uint32_t magic)
{
    struct _aarch64_ctx *record = (void *)context->uc_mcontext.__reserved;
    while (record->magic && record->magic != magic)
        record = (void *)((uint8_t *)record + record->size);
    return record->magic ? record : NULL;
}

static void machine_read(ucontext_t *context, struct machine *machine)
{
    const struct fpsimd_context *vectors = find_record(context, FPSIMD_MAGIC);
    machine->pc = context->uc_mcontext.pc;
    memcpy(machine->registers, context->uc_mcontext.regs, sizeof context->uc_mcontext.regs);
    machine->registers[31] = context->uc_mcontext.sp;
    for (unsigned i = 0; i < 8; i++)
        machine->registers[32 + i] = vectors->vregs[8 + i];
}

static void machine_write(ucontext_t *context, const struct machine *machine)
{
    struct fpsimd_context *vectors = find_record(context, FPSIMD_MAGIC);
    struct sve_context *scalable = find_record(context, SVE_MAGIC);
    context->uc_mcontext.pc = machine->pc;
    context->uc_mcontext.pstate = next_random() & 0xf0000000;
    memcpy(context->uc_mcontext.regs, machine->registers, sizeof context->uc_mcontext.regs);
    context->uc_mcontext.sp = machine->registers[31];
    for (unsigned i = 0; i < 32; i++) {
        vectors->vregs[i] = i >= 8 && i < 16 ? machine->registers[24 + i] : next_random();
        if (scalable)
            memcpy((uint8_t *)scalable + SVE_SIG_ZREG_OFFSET(scalable->vl / 16, i),
                   &vectors->vregs[i], sizeof *vectors->vregs);
    }
    if (scalable)
        memset((uint8_t *)scalable + SVE_SIG_PREGS_OFFSET(scalable->vl / 16), 0xff,
               SVE_SIG_PREGS_SIZE(scalable->vl / 16));
}
