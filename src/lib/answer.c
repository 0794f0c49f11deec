/* Rows come from an embedded packed table, which holds corrections, and else from .eh_frame.
 * Nothing is assumed: a function that has neither ends the walk. */
#include "arch/host.h"
#include "lib/loaded_object.h"
#include "unwind/nearby_code.h"

/* The loader's entry has no FDE. It is what lies between the ELF entry and the next FDE. */
static bool is_in_loader_entry(const struct loaded_object *object, uint64_t link_address)
{
    const struct cfi_table *table = &object->eh_frame;
    return object->is_loader && table->count && link_address >= object->entry &&
           cfi_table_after(table, link_address) == cfi_table_after(table, object->entry);
}

static enum walk_end verdict_on_row(const struct loaded_object *object, uint64_t function_start,
                                    const struct row *row)
{
    bool is_entry = object->entry && function_start == object->entry;
    return is_entry || row_lacks_return_address(row) ? WALK_ROOT : WALK_ONWARD;
}

static enum walk_end find_row(const struct loaded_object *object, uint64_t link_address,
                              struct cfi_program *scratch, struct row_answer *answer)
{
    if (packed_table_find(&object->packed, link_address, &answer->row, &answer->origin)) {
        uint64_t start = 0;
        packed_table_function_start(&object->packed, link_address, &start);
        return verdict_on_row(object, start, &answer->row);
    }
    struct fde fde;
    enum cfi_status status = cfi_table_find_fde(&object->eh_frame, link_address, &fde);
    if (status == CFI_NONE)
        return is_in_loader_entry(object, link_address) ? WALK_ROOT : WALK_NO_RULE;
    if (status != CFI_OK || cfi_program_find(scratch, &fde, link_address) != CFI_OK)
        return WALK_BAD_RULE;
    row_copy(&answer->row, &scratch->row);
    return verdict_on_row(object, fde.start, &answer->row);
}

static enum walk_end give_row(struct row_answer *answer, const struct row *row)
{
    row_copy(&answer->row, row);
    return WALK_ONWARD;
}

static struct nearby_code code_near(const struct loaded_object *object, const Elf64_Phdr *segment,
                                    uint64_t link_address)
{
    size_t most = segment->p_flags & PF_R ? ARCH_CODE_CONTEXT : 0;
    uint64_t offset = link_address - segment->p_vaddr;
    return (struct nearby_code){host_arch, (const uint8_t *)(object->load_bias + link_address),
                                MIN(offset, most), MIN(segment->p_memsz - offset, most)};
}

static enum walk_end judge(const struct loaded_object *object, struct code_address address,
                           struct cfi_program *scratch, struct row_answer *answer)
{
    uint64_t inside = code_address_inside(address);
    const Elf64_Phdr *segment = loaded_object_segment(object, inside, PF_X);
    if (!segment)
        return address.is_return ? WALK_BAD_RETURN : WALK_NO_CODE;
    struct nearby_code code = code_near(object, segment, address.link_address);
    answer->is_planted = address.is_return && !nearby_code_follows_call(code);
    if (address.is_return && address.link_address == object->planted_root)
        return WALK_ROOT;
    const struct row *stub_row = !address.is_return   ? nearby_code_stub_row(code)
                                 : answer->is_planted ? nearby_code_signal_row(code)
                                                      : NULL;
    if (stub_row && stub_row->is_signal_frame)
        return give_row(answer, stub_row);
    enum walk_end verdict = find_row(object, inside, scratch, answer);
    if (answer->is_planted && !(verdict == WALK_ONWARD && answer->row.is_signal_frame))
        return WALK_BAD_RETURN;
    return verdict == WALK_NO_RULE && stub_row ? give_row(answer, stub_row) : verdict;
}

void loaded_object_answer(const struct loaded_object *object, struct code_address address,
                          struct cfi_program *scratch, struct row_answer *answer)
{
    answer->verdict = judge(object, address, scratch, answer);
}
