#include "infer/code.h"

#include "base/search.h"

const struct code_bytes *code_text_at(const struct code *code, uint64_t address)
{
    size_t count = count_at_most(code->text.items, code->text.count, start, address);
    return count && address < code->text.items[count - 1].end ? &code->text.items[count - 1] : NULL;
}

uint64_t code_taken_address(const struct code *code, struct pages *pages,
                            const struct instruction *instruction, const struct effect *effects)
{
    pages->holders &= ~instruction->clobbered;
    if (!instruction->effect_count || instruction->runs_another || effects->kind == EFFECT_STORE ||
        effects->kind == EFFECT_COMPARE)
        return 0;
    bool is_sum = effects->kind == EFFECT_SET && effects->index == REGISTER_NONE;
    uint64_t address = 0;
    if (effects->kind == EFFECT_ADDRESS ||
        (is_sum && effects->base == REGISTER_NONE && code->is_fixed))
        address = effects->offset;
    else if (is_sum && pages->holders >> effects->base & 1)
        address = pages->of[effects->base] + effects->offset;
    pages->holders &= ~register_bit(effects->reg);
    if (effects->kind == EFFECT_PAGE) {
        pages->holders |= register_bit(effects->reg);
        pages->of[effects->reg] = effects->offset;
    }
    return address;
}

struct cursor code_cursor(const struct code *code, uint64_t address)
{
    VECTOR_EACH(part, &code->loaded)
        if (part->start <= address && address < part->end)
            return cursor_over(part->bytes + (address - part->start), part->end - address,
                               code->arch->big_endian);
    return cursor_over(NULL, 0, code->arch->big_endian);
}

bool code_fde_at(const struct code *code, uint64_t address, struct fde *fde)
{
    for (size_t i = 0; i < CODE_TABLES; i++)
        if (cfi_table_find_fde(code->tables[i], address, fde) == CFI_OK && !code_fde_is_void(fde))
            return true;
    return false;
}

void code_deinit(struct code *code)
{
    vector_deinit(&code->text);
    vector_deinit(&code->loaded);
    vector_deinit(&code->symbols);
    vector_deinit(&code->stubs);
    vector_deinit(&code->start_files);
}
