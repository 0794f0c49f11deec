#include "target/callees.h"

#include "arch/decoder.h"

/* A part that was split off starts with its owner's frame already in place. */
static bool starts_within_frame(struct binary *binary, uint64_t start)
{
    struct row_answer answer;
    binary_find_row(binary, (struct code_address){start}, &answer);
    return answer.verdict == WALK_ONWARD &&
           !rule_equal(&answer.row.cfa, &binary_file(binary)->arch->entry_row->cfa);
}

void callees_visit(struct binary *binary, uint64_t link_address, callee_visitor *visit,
                   void *context)
{
    const struct elf_file *file = binary_file(binary);
    const struct decoder *decoder = decoder_for(file->arch);
    uint64_t start, end;
    struct elf_bytes code;
    if (!decoder || !binary_code_range(binary, link_address, &start, &end) ||
        !elf_file_loaded(file, start, end - start, &code))
        return;
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    for (size_t at = 0; at < code.size; at += instruction.size) {
        decoder->decode(code.bytes + at, code.size - at, start + at, &instruction, effects);
        bool is_jump = instruction_jumps_directly(&instruction);
        bool is_call = instruction.control == CONTROL_CALL && !instruction.is_indirect;
        uint64_t first, last;
        if ((is_jump || is_call) && instruction.target - start >= code.size &&
            binary_code_range(binary, instruction.target, &first, &last))
            visit(context, (struct runtime_callee){first, last - first,
                                                   is_jump && starts_within_frame(binary, first)});
    }
}
