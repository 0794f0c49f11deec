#include "binary/rows/row_oracle.h"

#include "cfi/program.h"
#include "unwind/nearby_code.h"

void row_oracle_init(struct row_oracle *oracle, struct row_sources *sources)
{
    *oracle = (struct row_oracle){.sources = sources, .roots.sources = sources};
}

void row_oracle_deinit(struct row_oracle *oracle)
{
    roots_deinit(&oracle->roots);
    map_deinit(&oracle->audited);
    map_deinit(&oracle->distrusted);
}

/* The code around the address, in the segment that holds `inside`. */
static struct nearby_code code_near(const struct elf_file *file, uint64_t link_address,
                                    uint64_t inside, uint8_t bytes[2 * ARCH_CODE_CONTEXT])
{
    const GElf_Phdr *segment = elf_file_segment_at(file, inside);
    if (!segment || !(segment->p_flags & PF_X))
        return (struct nearby_code){file->arch, bytes};
    size_t before = MIN(link_address - segment->p_vaddr, ARCH_CODE_CONTEXT);
    size_t size = elf_file_peek(file, link_address - before, bytes, before + ARCH_CODE_CONTEXT);
    return size < before ? (struct nearby_code){file->arch, bytes}
                         : (struct nearby_code){file->arch, bytes + before, before, size - before};
}

static bool follows_call(const struct elf_file *file, uint64_t link_address)
{
    uint8_t bytes[2 * ARCH_CODE_CONTEXT];
    return nearby_code_follows_call(code_near(file, link_address, link_address - 1, bytes));
}

/* NULL unless the address is in the stub that a signal handler returns to. */
static const struct row *signal_row_at(const struct elf_file *file, uint64_t link_address)
{
    uint8_t bytes[2 * ARCH_CODE_CONTEXT];
    return nearby_code_signal_row(code_near(file, link_address, link_address, bytes));
}

static enum walk_end give_row(struct row_answer *answer, const struct row *row,
                              enum row_origin origin)
{
    row_copy(&answer->row, row);
    answer->origin = origin;
    return WALK_ONWARD;
}

static bool find_packed(const struct row_oracle *oracle, uint64_t link_address,
                        struct row_answer *answer)
{
    return packed_table_find(row_sources_packed(oracle->sources), link_address, &answer->row,
                             &answer->origin);
}

/* For a return address that no call precedes. */
static enum walk_end answer_for_planted(struct row_oracle *oracle, uint64_t link_address,
                                        struct row_answer *answer)
{
    const struct elf_file *file = oracle->sources->file;
    struct fde fde;
    answer->is_planted = true;
    const struct row *signal_row = signal_row_at(file, link_address);
    if (signal_row)
        return give_row(answer, signal_row, ROW_FROM_TABLE);
    if (row_sources_find_fde(oracle->sources, link_address - 1, &fde) == CFI_OK &&
        fde.cie.is_signal_frame && cfi_fde_row(&fde, link_address - 1, &answer->row) == CFI_OK)
        return WALK_ONWARD;
    if (roots_cover(&oracle->roots, link_address) || roots_plant(&oracle->roots, link_address))
        return WALK_ROOT;
    return WALK_BAD_RETURN;
}

static bool is_entry(const struct row_oracle *oracle, uint64_t function_start)
{
    return oracle->is_started && function_start == oracle->sources->file->header.e_entry;
}

/* That inference has lost track of a return address does not make a root. */
static bool infer(struct inference *inference, uint64_t link_address, struct row *row)
{
    return inference && inference_row(inference, link_address, row) == DECIDED &&
           !row_lacks_return_address(row);
}

static enum walk_end answer_without_fde(struct row_oracle *oracle, uint64_t link_address,
                                        struct row_answer *answer)
{
    const struct elf_file *file = oracle->sources->file;
    uint64_t start;
    if (packed_table_function_start(row_sources_packed(oracle->sources), link_address, &start) &&
        find_packed(oracle, link_address, answer))
        return is_entry(oracle, start) || row_lacks_return_address(&answer->row) ? WALK_ROOT
                                                                                 : WALK_ONWARD;
    struct inference *inference = row_sources_inference(oracle->sources);
    const struct function *function =
        inference ? inference_function(inference, link_address) : NULL;
    if (function && is_entry(oracle, function->entry))
        return WALK_ROOT;
    answer->origin = ROW_INFERRED;
    if (infer(inference, link_address, &answer->row))
        return WALK_ONWARD;
    return give_row(answer, file->arch->frame_pointer_row, ROW_FROM_FRAME_POINTER);
}

/* SFrame leaves out most saved registers, and a caller's CFA may be in one of them. */
static void complete_from_code(struct row_oracle *oracle, uint64_t link_address, struct row *row)
{
    struct row inferred;
    if (!infer(row_sources_inference(oracle->sources), link_address, &inferred))
        return;
    for (unsigned column = 0; column < ARCH_WALKED_REGISTERS; column++)
        if (column != row->return_column && row_rule(row, column).kind == RULE_UNDEFINED)
            row_set_rule(row, column, row_rule(&inferred, column));
}

static enum walk_end answer_from_fde(struct row_oracle *oracle, const struct fde *fde,
                                     uint64_t link_address, struct row_answer *answer)
{
    struct inference *inference = oracle->sources->inference;
    if (is_entry(oracle, fde->start))
        return WALK_ROOT;
    if (map_get(&oracle->distrusted, fde->start) != MAP_ABSENT &&
        inference_disproves(inference, link_address) &&
        infer(inference, link_address, &answer->row)) {
        answer->origin = ROW_CORRECTED;
        return WALK_ONWARD;
    }
    if (!find_packed(oracle, link_address, answer) &&
        cfi_fde_row(fde, link_address, &answer->row) != CFI_OK)
        return WALK_BAD_RULE;
    if (fde->section == &oracle->sources->sframe.table.section)
        complete_from_code(oracle, link_address, &answer->row);
    return row_lacks_return_address(&answer->row) ? WALK_ROOT : WALK_ONWARD;
}

static enum walk_end answer_for_code(struct row_oracle *oracle, struct code_address address,
                                     struct row_answer *answer)
{
    uint64_t link_address = code_address_inside(address);
    if (roots_cover(&oracle->roots, link_address))
        return WALK_ROOT;
    struct fde fde;
    enum cfi_status status = row_sources_find_fde(oracle->sources, link_address, &fde);
    bool may_be_stub =
        !address.is_return && (status != CFI_OK || fde.end - fde.start <= ARCH_CODE_CONTEXT);
    const struct row *row = may_be_stub ? signal_row_at(oracle->sources->file, link_address) : NULL;
    if (row)
        return give_row(answer, row, ROW_FROM_TABLE);
    if (status == CFI_NONE)
        return answer_without_fde(oracle, link_address, answer);
    return status == CFI_OK ? answer_from_fde(oracle, &fde, link_address, answer) : WALK_BAD_RULE;
}

void row_oracle_answer(struct row_oracle *oracle, struct code_address address,
                       struct row_answer *answer)
{
    if (address.is_return && !follows_call(oracle->sources->file, address.link_address))
        answer->verdict = answer_for_planted(oracle, address.link_address, answer);
    else
        answer->verdict = answer_for_code(oracle, address, answer);
}

/* Returns whether the key is new. */
static bool add_to_set(struct map *set, uint64_t key)
{
    size_t count = set->count;
    map_set(set, key, true);
    return set->count > count;
}

bool row_oracle_audit(struct row_oracle *oracle, uint64_t link_address)
{
    struct fde fde;
    if (!add_to_set(&oracle->audited, link_address) ||
        row_sources_find_fde(oracle->sources, link_address, &fde) != CFI_OK)
        return false;
    struct inference *inference = row_sources_inference(oracle->sources);
    return inference && inference_disproves(inference, link_address) &&
           add_to_set(&oracle->distrusted, fde.start);
}
