#include "record/watch/tail_calls.h"

#include "arch/decoder.h"
#include "base/hash.h"
#include "base/range.h"

enum { LONGEST_STUB = 5 }; /* in instructions */

struct call_target {
    struct range function; /* if it is in the caller's file; else empty */
    bool is_indirect;
};

/* A stub only jumps on, to a function that the loader has found. */
static bool is_stub(const struct elf_file *file, uint64_t address)
{
    for (int i = 0; i < LONGEST_STUB; i++) {
        uint8_t bytes[ARCH_CODE_CONTEXT];
        size_t size = elf_file_peek(file, address, bytes, sizeof bytes);
        if (!size)
            return false;
        struct instruction instruction;
        struct effect effects[INSTRUCTION_MAX_EFFECTS];
        decoder_for(file->arch)->decode(bytes, size, address, &instruction, effects);
        if (instruction.control != CONTROL_NEXT)
            return instruction.control == CONTROL_JUMP && instruction.is_indirect;
        address += instruction.size;
    }
    return false;
}

static char *note_slot(void *slot, const struct operand *operand)
{
    if (operand->is_relative)
        *(uint64_t *)slot = operand->value;
    return NULL;
}

/* Only the loader writes there. */
static bool is_constant(const struct elf_file *file, uint64_t slot)
{
    const GElf_Phdr *segment = elf_file_find_segment(file, PT_GNU_RELRO);
    return segment && slot - segment->p_vaddr < segment->p_memsz;
}

/* The address in this file that the loader puts in a slot, or 0. Such relocations come first. */
static uint64_t content_of(const struct elf_file *file, uint64_t slot)
{
    Elf_Scn *section = elf_file_find_section(file, ".rela.dyn", &(GElf_Shdr){0});
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    uint64_t count = data ? MIN(elf_file_dynamic_value(file, DT_RELACOUNT), INT32_MAX) : 0;
    GElf_Rela relocation;
    for (uint64_t i = 0; i < count && gelf_getrela(data, i, &relocation); i++)
        if (relocation.r_offset == slot)
            return relocation.r_addend;
    return 0;
}

/* Where the call before a return address leads in this file, or 0. */
static uint64_t read_call(const struct elf_file *file, uint64_t return_address, bool *is_indirect)
{
    const struct decoder *decoder = decoder_for(file->arch);
    uint8_t bytes[ARCH_CODE_CONTEXT];
    if (!decoder ||
        elf_file_peek(file, return_address - sizeof bytes, bytes, sizeof bytes) < sizeof bytes)
        return 0;
    size_t size = 1;
    while (!file->arch->ends_with_call(bytes + sizeof bytes - size, size))
        if (++size > sizeof bytes)
            return 0;
    const uint8_t *start = bytes + sizeof bytes - size;
    struct instruction call;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    decoder->decode(start, size, return_address - size, &call, effects);
    if (call.control != CONTROL_CALL || !call.is_indirect)
        return instruction_calls_directly(&call) ? call.target : 0;
    uint64_t slot = 0;
    free(decoder->print(start, size, return_address - size,
                        &(struct operand_namer){note_slot, &slot}));
    *is_indirect = !is_constant(file, slot);
    return *is_indirect ? 0 : content_of(file, slot);
}

static struct call_target read_target(struct binary *binary, uint64_t return_address)
{
    const struct elf_file *file = binary_file(binary);
    struct call_target target = {0};
    uint64_t address = read_call(file, return_address, &target.is_indirect), start, end;
    if (address && !is_stub(file, address) && binary_code_range(binary, address, &start, &end) &&
        start == address)
        return (struct call_target){{start, end}};
    return target;
}

static struct call_target target_of(struct tail_calls *calls, const struct walk_frame *caller)
{
    struct binary *binary = images_get(calls->images, caller->image)->binary;
    if (!binary)
        return (struct call_target){0};
    uint64_t key = hash_mix(hash_mix(0, caller->image), caller->link_address);
    uint32_t number = map_intern(&calls->numbers, key, calls->targets.count);
    if (number == calls->targets.count)
        vector_push(&calls->targets, read_target(binary, caller->link_address + 1));
    return calls->targets.items[number];
}

bool tail_calls_find(struct tail_calls *calls, const struct walk_frame *caller,
                     const struct walk_frame *callee, struct walk_frame *left)
{
    if (callee && !images_get(calls->images, callee->image)->binary)
        return false; /* a language's frame stands between the caller and what it called */
    struct call_target target = target_of(calls, caller);
    *left = (struct walk_frame){target.function.start, caller->image};
    return target.function.start && !(callee && callee->image == caller->image &&
                                      range_holds(target.function, callee->link_address));
}

bool tail_calls_is_indirect(struct tail_calls *calls, const struct walk_frame *caller)
{
    return target_of(calls, caller).is_indirect;
}

void tail_calls_deinit(struct tail_calls *calls)
{
    map_deinit(&calls->numbers);
    vector_deinit(&calls->targets);
}
