#include "target/rival_callers.h"

#include "binary/rows/calls.h"

static const struct arch *arch_of(const struct caller_search *search)
{
    return search->reader->system->arch;
}

static struct binary *binary_in(const struct caller_search *search,
                                const struct code_region *region)
{
    return images_get(search->process->space.images, region->image)->binary;
}

/* Reads a file's code, and returns whether the process is seen to have other code there. */
static bool is_patched(const struct caller_search *search, const struct code_region *region,
                       uint64_t address, uint8_t stored[ARCH_CODE_CONTEXT])
{
    uint8_t running[ARCH_CODE_CONTEXT];
    size_t size = elf_file_peek(binary_file(binary_in(search, region)), address - region->load_bias,
                                stored, sizeof running);
    size = code_copy_read(&search->process->generated.copy, search->reader, &(struct code_use){0},
                          address, running, size);
    return memcmp(running, stored, size) != 0;
}

/* A hook may have redirected the call, or the start of its callee. */
static bool is_hooked(const struct caller_search *search, const struct code_region *region,
                      uint64_t return_address)
{
    uint8_t bytes[ARCH_CODE_CONTEXT] = {0};
    struct nearby_code call = {arch_of(search), bytes + sizeof bytes, sizeof bytes};
    uint64_t target;
    return is_patched(search, region, return_address - sizeof bytes, bytes) ||
           (calls_direct_target(call, return_address, &target) &&
            is_patched(search, region, target, bytes));
}

bool caller_may_enter_generated(const struct caller_search *search, uint64_t return_address)
{
    const struct code_region *region =
        address_space_find(&search->process->space, return_address - 1);
    struct binary *binary = region ? binary_in(search, region) : NULL;
    return !binary ||
           binary_call_fit(binary, return_address - region->load_bias, 0) != CALL_MISSES ||
           is_hooked(search, region, return_address);
}

/* Most words that point into generated code are no return addresses, and not worth inference. */
static bool may_be_return(const struct caller_search *search, const struct code_region *region,
                          uint64_t address)
{
    struct process *process = search->process;
    struct generated_question question = {search->reader, &process->space, {address, true}};
    return binary_in(search, region) || generated_rows_follows_call(&process->generated, &question);
}

/* For a frame of unknown size, which cannot be shown to lead anywhere. A large runtime's frames are
 * full of stale addresses of such, in its generated code and in its own assembly. */
static bool may_be_live(const struct caller_search *search, const struct binary *binary,
                        const struct row_answer *answer)
{
    return binary ? answer->origin == ROW_FROM_TABLE
                  : !generated_rows_have_lasted(&search->process->generated);
}

enum lead {
    LEAD_NONE,   /* the place is no frame's */
    LEAD_ONWARD, /* to the place of its caller */
    LEAD_UNTOLD, /* the code does not show how large its frame is */
};

static enum lead follow(const struct caller_search *search, struct frame_place *place)
{
    const struct arch *arch = arch_of(search);
    const struct code_region *region = address_space_find(&search->process->space, place->pc - 1);
    if (!region || !may_be_return(search, region, place->pc))
        return LEAD_NONE;
    struct rule_query query = {region->image, {place->pc - region->load_bias, true}};
    const struct row_answer *answer = rule_cache_answer(search->cache, &search->source, query);
    struct rule cfa = answer->row.cfa, slot = row_rule(&answer->row, answer->row.return_column);
    if (answer->verdict != WALK_ONWARD || answer->is_synthetic)
        return LEAD_NONE;
    struct binary *binary = binary_in(search, region);
    int32_t size = (int32_t)cfa.offset;
    bool is_sized =
        (cfa.kind == RULE_SUM && cfa.base == arch->sp) ||
        (binary && binary_frame_depth(binary, code_address_inside(query.address), &size));
    if (!is_sized || slot.kind != RULE_LOAD || slot.base != BASE_CFA)
        return may_be_live(search, binary, answer) ? LEAD_UNTOLD : LEAD_NONE;
    if (size <= arch->cfa_above_sp ||
        !memory_read(search->memory, place->sp + size + slot.offset, &place->pc, sizeof place->pc))
        return LEAD_NONE;
    place->pc &= arch->code_address_mask;
    place->sp += size - arch->cfa_above_sp;
    return LEAD_ONWARD;
}

static bool leads_to(const struct caller_search *search, struct frame_place place, uint64_t sp)
{
    enum lead lead = LEAD_ONWARD;
    while (lead == LEAD_ONWARD && place.sp < sp)
        lead = follow(search, &place);
    return lead == LEAD_UNTOLD || place.sp == sp;
}

/* Only a call that pushes its return address shows where the caller's frame starts. With a link
 * register, any saved address of a call that can enter generated code is a rival. */
static bool is_rival(const struct caller_search *search, struct frame_place rival,
                     struct frame_place caller)
{
    bool joins = arch_has_link_register(arch_of(search))
                     ? rival.pc != caller.pc &&
                           follow(search, &(struct frame_place){rival.pc, rival.sp}) != LEAD_NONE
                     : rival.sp < caller.sp && leads_to(search, rival, caller.sp);
    return joins && caller_may_enter_generated(search, rival.pc);
}

bool caller_has_rival(const struct caller_search *search, uint64_t sp, struct frame_place caller)
{
    const struct arch *arch = arch_of(search);
    for (uint64_t at = sp, word; at < caller.sp; at += sizeof word)
        if (!memory_read(search->memory, at + arch->cfa_above_sp, &word, sizeof word) ||
            is_rival(search, (struct frame_place){word & arch->code_address_mask, at + sizeof word},
                     caller))
            return true;
    return false;
}
