#include "infer/inference.h"

#include "infer/analyser.h"

enum { MAX_KEPT_BYTES = 8 << 20 }; /* of results; past that, all are dropped */

struct inference {
    const struct code *code;
    struct regions regions;
    struct region latest; /* callers ask several things about one address */
    struct analyser analyser;
    VECTOR(struct function) functions;
    struct map function_indices; /* by start */
    size_t kept_bytes;
};

struct inference *inference_new(const struct code *code)
{
    struct inference *inference = xcalloc(1, sizeof *inference);
    inference->code = inference->regions.code = code;
    inference->regions.is_local = true;
    analyser_init(&inference->analyser, &inference->regions, NULL);
    return inference;
}

static void drop_functions(struct inference *inference)
{
    VECTOR_EACH(function, &inference->functions)
        function_deinit(function);
    vector_deinit(&inference->functions);
    map_deinit(&inference->function_indices);
    inference->kept_bytes = 0;
}

void inference_free(struct inference *inference)
{
    if (!inference)
        return;
    drop_functions(inference);
    analyser_deinit(&inference->analyser);
    regions_deinit(&inference->regions);
    free(inference);
}

static bool find_region(struct inference *inference, uint64_t address, struct region *region)
{
    if (!range_holds(inference->latest.range, address) &&
        !regions_find(&inference->regions, address, &inference->latest))
        return false;
    *region = inference->latest;
    return region->kind != REGION_PADDING;
}

static const struct function *function_of(struct inference *inference, const struct region *region)
{
    uint32_t index = map_get(&inference->function_indices, region->range.start);
    if (index != MAP_ABSENT)
        return &inference->functions.items[index];
    if (!inference->code->is_readable(inference->code->owner))
        return NULL;
    if (inference->kept_bytes > MAX_KEPT_BYTES)
        drop_functions(inference);
    struct function function;
    analyser_run(&inference->analyser, region, &function);
    inference->kept_bytes += sizeof function +
                             function.rows.capacity * sizeof *function.rows.items +
                             function.rules.capacity * sizeof *function.rules.items;
    map_set(&inference->function_indices, function.start, inference->functions.count);
    vector_push(&inference->functions, function);
    return vector_last(&inference->functions);
}

const struct function *inference_function(struct inference *inference, uint64_t link_address)
{
    struct region region;
    return find_region(inference, link_address, &region) ? function_of(inference, &region) : NULL;
}

enum undecided inference_row(struct inference *inference, uint64_t link_address, struct row *row)
{
    const struct function *function = inference_function(inference, link_address);
    if (!function)
        return UNDECIDED_NO_CODE;
    if (function_find_row(function, link_address, row))
        return DECIDED;
    return function->undecided ? function->undecided : UNDECIDED_UNREACHED;
}

bool inference_function_start(struct inference *inference, uint64_t link_address, uint64_t *start)
{
    struct region region;
    if (!find_region(inference, link_address, &region))
        return false;
    bool may_be_part = region_is_guessed(&region) && !region.is_declared;
    const struct function *function = may_be_part ? function_of(inference, &region) : NULL;
    *start = function ? function->entry : region.range.start;
    return true;
}

/* What an instruction loads from a slot of the global offset table, or 0. */
static uint64_t loaded_address(const struct code *code, const struct pages *pages,
                               const struct instruction *instruction, const struct effect *load)
{
    if (!instruction->effect_count || load->kind != EFFECT_LOAD || load->index != REGISTER_NONE ||
        load->base >= TRACKED_REGISTERS || !(pages->holders >> load->base & 1))
        return 0;
    struct cursor slot = code_cursor(code, pages->of[load->base] + load->offset);
    return cursor_unsigned(&slot, ARCH_WORD_SIZE);
}

size_t inference_taken_addresses(struct inference *inference, uint64_t link_address,
                                 uint64_t *taken, size_t capacity)
{
    const struct code *code = inference->code;
    struct region region;
    if (!find_region(inference, link_address, &region) || !code->is_readable(code->owner))
        return 0;
    const struct code_bytes *text = code_text_at(code, link_address);
    struct instruction instruction;
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    struct pages pages = {0};
    size_t count = 0;
    for (uint64_t at = region.range.start; at < region.range.end; at += instruction.size) {
        code_decode(code, text, at, &instruction, effects);
        uint64_t loaded = loaded_address(code, &pages, &instruction, effects);
        uint64_t address = code_taken_address(code, &pages, &instruction, effects) ?: loaded;
        if (address && count < capacity && code_text_at(code, address))
            taken[count++] = address;
    }
    return count;
}
