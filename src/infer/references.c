#include "infer/references.h"

#include "base/search.h"
#include "base/sort.h"

static void add(struct references *references, const struct code *code, const struct region *region,
                uint64_t target, enum reference_kind kind)
{
    if (!range_holds(region->range, target) && code_text_at(code, target))
        vector_push(&references->list, (struct reference){target, region->range.start, kind});
}

void references_add_region(struct references *references, const struct code *code,
                           const struct region *region)
{
    if (region->kind == REGION_PADDING || region->kind >= REGION_NEAR_DATA)
        return;
    const struct code_bytes *text = code_text_at(code, region->range.start);
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    struct pages pages;
    pages.holders = 0;
    for (uint64_t at = region->range.start; at < region->range.end; at += instruction.size) {
        code_decode(code, text, at, &instruction, effects);
        if (instruction_jumps_directly(&instruction))
            add(references, code, region, instruction.target, REFERENCE_JUMP);
        else if (instruction_calls_directly(&instruction))
            add(references, code, region, instruction.target, REFERENCE_CALL);
        /* Assembly also takes the addresses of labels, to jump there with its frame in place. */
        uint64_t taken = region->kind == REGION_FDE
                             ? code_taken_address(code, &pages, &instruction, effects)
                             : 0;
        if (taken)
            add(references, code, region, taken, REFERENCE_POINTER);
    }
}

struct relocation_list {
    struct references *references;
    const struct code *code;
};

static void add_pointer(void *context, uint64_t address)
{
    struct relocation_list *list = context;
    add(list->references, list->code, &(struct region){0}, address, REFERENCE_POINTER);
}

void references_add_relocations(struct references *references, const struct code *code)
{
    code->list_pointers(code->owner, add_pointer, &(struct relocation_list){references, code});
}

void references_sort(struct references *references)
{
    vector_sort_by(&references->list, target);
    /* Of the calls and pointers to an address, one is enough. */
    struct reference *kept = references->list.items;
    size_t count = 0;
    VECTOR_EACH(reference, &references->list)
        if (!count || reference->kind == REFERENCE_JUMP ||
            kept[count - 1].kind != reference->kind || kept[count - 1].target != reference->target)
            kept[count++] = *reference;
    references->list.count = count;
}

size_t references_into(const struct references *references, struct range range,
                       const struct reference **first)
{
    const struct reference *items = references->list.items;
    size_t count = references->list.count;
    size_t before = range.start ? count_at_most(items, count, target, range.start - 1) : 0;
    *first = count ? items + before : NULL;
    return count_at_most(items, count, target, range.end - 1) - before;
}

void references_deinit(struct references *references)
{
    vector_deinit(&references->list);
}
