#include "infer/graph.h"

#include "cfi/program.h"
#include "infer/landing_pads.h"

const struct part *graph_part_at(const struct graph *graph, uint64_t address)
{
    VECTOR_EACH(part, &graph->parts)
        if (range_holds(part->region.range, address))
            return part;
    return NULL;
}

/* Decodes from an address up to the end of the part, or to a node that is there already. */
static bool decode_run(struct graph *graph, const struct part *part, uint64_t address)
{
    const struct code *code = graph->regions->code;
    const struct code_bytes *text = code_text_at(code, address);
    struct range range = part->region.range;
    uint32_t *node_by_offset = &graph->node_by_byte.items[part->first_byte];
    bool is_guessed = region_is_guessed(&part->region);
    while (graph->nodes.count < GRAPH_MAX_NODES) {
        vector_reserve(&graph->nodes, 1);
        vector_reserve(&graph->effects, INSTRUCTION_MAX_EFFECTS);
        node_by_offset[address - range.start] = graph->nodes.count;
        struct node *node = &graph->nodes.items[graph->nodes.count++];
        *node = (struct node){
            .address = address,
            .first_effect = graph->effects.count,
            .next = graph->nodes.count,
            .landing = NONE,
            .part = part - graph->parts.items,
            .block = NONE,
            .jumps_to = NONE,
        };
        code_decode(code, text, address, &node->instruction,
                    &graph->effects.items[graph->effects.count]);
        graph->effects.count += node->instruction.effect_count;
        if (is_guessed && node->instruction.control == CONTROL_CALL)
            node->is_noreturn = noreturn_includes(
                regions_noreturn_calls(graph->regions, &part->region), address, &node->instruction);
        address += node->instruction.size;
        if (address >= range.end) {
            node->next = NONE;
            return true;
        }
        if (node_by_offset[address - range.start] != NONE) {
            node->next = node_by_offset[address - range.start];
            graph->nodes.items[node->next].is_join = true;
            return true;
        }
    }
    vector_last(&graph->nodes)->next = NONE;
    return false;
}

static void mark_join(struct graph *graph, const struct part *part, uint64_t address)
{
    uint32_t node =
        range_holds(part->region.range, address) ? graph_node_at(graph, part, address) : NONE;
    if (node != NONE)
        graph->nodes.items[node].is_join = true;
}

/* An instruction that is there for another to run needs no row, as if it were padding. */
static void mark_template(struct graph *graph, const struct part *part, const struct effect *effect)
{
    bool is_here =
        effect->kind == EFFECT_ADDRESS && range_holds(part->region.range, effect->offset);
    uint32_t node = is_here ? graph_node_at(graph, part, effect->offset) : NONE;
    if (node != NONE)
        graph->nodes.items[node].is_template = true;
}

/* Assemblers also pad with zeros, with moves of a register to itself, and with a jump over the rest
 * of the padding. A jump to itself stands for a trap. */
static bool does_nothing(const struct graph *graph, const struct node *node, const struct node *end)
{
    const struct instruction *instruction = &node->instruction;
    if (instruction->is_filler || instruction->is_odd || node[-1].instruction.is_odd)
        return true; /* an odd number of zeros spoils the instruction after them */
    if (instruction_jumps_directly(instruction) && !instruction_continues(instruction)) {
        const struct node *last = node;
        while (last + 1 < end && last[1].instruction.is_filler)
            last++;
        return range_holds(
            (struct range){node->address, last->address + last->instruction.size + 1},
            instruction->target);
    }
    const struct effect *move = graph_effects(graph, node);
    return instruction->control == CONTROL_NEXT && instruction->effect_count == 1 &&
           !instruction->clobbered && move->kind == EFFECT_SET && move->reg == move->base &&
           move->index == REGISTER_NONE && !move->offset && move->size == ARCH_WORD_SIZE;
}

static void mark_idle(struct graph *graph, const struct part *part, uint32_t call)
{
    struct node *end = &graph->nodes.items[part->end_node];
    for (struct node *node = &graph->nodes.items[call + 1];
         node < end && does_nothing(graph, node, end); node++)
        node->is_idle = true;
}

static void mark_nodes(struct graph *graph, const struct part *part)
{
    for (uint32_t i = part->first_node; i < part->end_node; i++) {
        const struct node *node = &graph->nodes.items[i];
        if (LIKELY(node->instruction.control == CONTROL_NEXT && !node->instruction.runs_another))
            continue;
        if (node->instruction.runs_another)
            mark_template(graph, part, graph_effects(graph, node));
        if (node->instruction.control == CONTROL_CALL)
            mark_idle(graph, part, i);
        if (!instruction_jumps_directly(&node->instruction))
            continue;
        mark_join(graph, part, node->instruction.target);
        /* What follows a loop must wait until the loop has settled. */
        if (node->instruction.target <= node->address && instruction_continues(&node->instruction))
            mark_join(graph, part, node->address + node->instruction.size);
    }
}

struct landing_reader {
    struct graph *graph;
    const struct part *part;
    struct cfi_program program;
};

static uint64_t argument_bytes_at(struct cfi_program *program, uint64_t address)
{
    while (program->row.end <= address)
        if (cfi_program_next(program) != CFI_OK)
            return 0;
    return program->args_size;
}

/* Only the last call of a site is sure to throw. For the others, the compiler need not have said
 * how many arguments are on the stack. */
static void add_landing(void *context, const struct landing_site *site)
{
    struct landing_reader *reader = context;
    struct graph *graph = reader->graph;
    struct range range = reader->part->region.range;
    mark_join(graph, reader->part, site->pad);
    for (uint64_t at = MIN(site->calls.end, range.end);
         at-- > MAX(site->calls.start, range.start);) {
        uint32_t node = graph_node_at(graph, reader->part, at);
        if (node == NONE || graph->nodes.items[node].instruction.control != CONTROL_CALL)
            continue;
        graph->nodes.items[node].landing = graph->landings.count;
        vector_push(&graph->landings,
                    (struct landing){site->pad, argument_bytes_at(&reader->program, at)});
        return;
    }
}

static void add_landings(struct graph *graph, const struct part *part)
{
    struct landing_reader reader; /* large, and cfi_program_init fills in what it needs */
    reader.graph = graph;
    reader.part = part;
    cfi_program_init(&reader.program, &part->fde);
    landing_sites_read(graph->regions->code, &part->fde, add_landing, &reader);
}

/* Returns a part without nodes, or NULL if that would pass a limit. */
static struct part *add_part(struct graph *graph, const struct region *region)
{
    uint64_t size = region->range.end - region->range.start;
    if (size > graph->allowance || graph->parts.count == GRAPH_MAX_PARTS ||
        size > GRAPH_MAX_BYTES - graph->node_by_byte.count)
        return NULL;
    graph->allowance -= size;
    vector_push(&graph->parts,
                (struct part){*region, graph->node_by_byte.count, graph->nodes.count});
    struct part *part = vector_last(&graph->parts);
    vector_reserve(&graph->node_by_byte, size);
    memset(&graph->node_by_byte.items[part->first_byte], 0xff, size * sizeof(uint32_t));
    graph->node_by_byte.count += size;
    return part;
}

bool graph_add(struct graph *graph, const struct region *region)
{
    if (graph_part_at(graph, region->range.start))
        return true;
    struct part *part = add_part(graph, region);
    if (!part)
        return false;
    bool fits = decode_run(graph, part, region->range.start);
    part->end_node = graph->nodes.count;
    mark_nodes(graph, part);
    if (region->kind != REGION_FDE ||
        !code_fde_at(graph->regions->code, region->range.start, &part->fde))
        part->fde = (struct fde){0};
    if (part->fde.lsda)
        add_landings(graph, part);
    return fits;
}

static uint32_t shifted(uint32_t index, size_t distance)
{
    return index == NONE ? NONE : index + distance;
}

bool graph_add_copy(struct graph *graph, const struct graph *original)
{
    const struct region *region = &original->parts.items[0].region;
    if (graph_part_at(graph, region->range.start))
        return true;
    struct part *part = add_part(graph, region);
    if (!part || original->nodes.count > GRAPH_MAX_NODES - graph->nodes.count)
        return false;
    uint32_t *node_by_offset = &graph->node_by_byte.items[part->first_byte];
    part->fde = original->parts.items[0].fde;
    vector_append(&graph->nodes, &original->nodes);
    part->end_node = graph->nodes.count;
    for (uint32_t index = part->first_node; index < part->end_node; index++) {
        struct node *node = &graph->nodes.items[index];
        node->part = graph->parts.count - 1;
        node->next = shifted(node->next, part->first_node);
        node->landing = shifted(node->landing, graph->landings.count);
        node->first_effect += graph->effects.count;
        node_by_offset[node->address - region->range.start] = index;
    }
    vector_append(&graph->effects, &original->effects);
    vector_append(&graph->landings, &original->landings);
    return true;
}

uint32_t graph_enter(struct graph *graph, const struct part *part, uint64_t address)
{
    if (graph_node_at(graph, part, address) == NONE && !decode_run(graph, part, address))
        return NONE;
    return graph_node_at(graph, part, address);
}

void graph_clear(struct graph *graph)
{
    graph->parts.count = graph->nodes.count = graph->effects.count = 0;
    graph->landings.count = graph->node_by_byte.count = 0;
}

void graph_deinit(struct graph *graph)
{
    vector_deinit(&graph->parts);
    vector_deinit(&graph->nodes);
    vector_deinit(&graph->effects);
    vector_deinit(&graph->landings);
    vector_deinit(&graph->node_by_byte);
}
