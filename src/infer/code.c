#include "infer/code.h"

#include "base/search.h"

const struct code_bytes *code_text_at(const struct code *code, uint64_t address)
{
    size_t count = count_at_most(code->text.items, code->text.count, start, address);
    return count && address < code->text.items[count - 1].end ? &code->text.items[count - 1] : NULL;
}

bool code_takes_address(const struct code *code, const struct effect *effect)
{
    bool is_number = effect->kind == EFFECT_SET && effect->base == REGISTER_NONE &&
                     effect->index == REGISTER_NONE;
    return (effect->kind == EFFECT_ADDRESS || (is_number && code->is_fixed)) &&
           code_text_at(code, effect->offset);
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
