#include "infer/row_builder.h"

#include "infer/compare.h"
#include "infer/frame.h"

enum need { NEED_NOTHING, NEED_ROW, NEED_PADDING }; /* only NEED_ROW is odd */

static size_t count_open(const uint8_t *needs, size_t size)
{
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    size_t count = 0;
    for (uint64_t word; size >= sizeof word; needs += sizeof word, size -= sizeof word) {
        memcpy(&word, needs, sizeof word);
        count += (word & ones) * ones >> 56;
    }
    while (size--)
        count += needs[size] == NEED_ROW;
    return count;
}

static void set_need(struct row_builder *builder, struct range range, enum need need)
{
    uint8_t *needs = &builder->needs.items[range.start - builder->function->start];
    builder->open_bytes -= count_open(needs, range.end - range.start);
    memset(needs, need, range.end - range.start);
}

static enum need need_at(const struct row_builder *builder, uint64_t address)
{
    return builder->needs.items[address - builder->function->start];
}

static struct range extent(const struct row_builder *builder, const struct node *node)
{
    return (struct range){node->address,
                          MIN(node->address + node->instruction.size, builder->function->end)};
}

void row_builder_init(struct row_builder *builder, const struct code *code)
{
    const struct cfi_table *table = code->tables[CODE_TABLES - 1];
    *builder = (struct row_builder){comparison_omits_registers(table) ? &table->section : NULL};
}

void row_builder_start(struct row_builder *builder, struct function *function,
                       const struct graph *graph)
{
    size_t size = function->end - function->start;
    builder->function = function;
    builder->open_bytes = size;
    builder->may_need_cfi = false;
    vector_reserve(&builder->needs, size);
    memset(builder->needs.items, NEED_ROW, size);
    for (uint32_t i = 0; i < graph->parts.items[0].end_node; i++)
        if (node_is_padding(&graph->nodes.items[i]))
            set_need(builder, extent(builder, &graph->nodes.items[i]), NEED_PADDING);
}

/* One pass over the function's instructions, in the order of their addresses. */
struct pass {
    struct row_builder *builder;
    struct flow *flow;
    const struct evidence *evidence;
    bool has_fde, relies_on_fp;
    bool needs_cfi;       /* proven code moves the stack or calls */
    uint32_t state_is_at; /* the node that `state` comes before, or NONE */
    bool is_stale;        /* the state may no longer give `row` */
    bool has_row;
    struct state state;
    struct row row; /* grows until it changes, and is empty before the first */
    struct comparison comparison;
};

static void flush_row(struct pass *pass)
{
    if (pass->row.start != pass->row.end)
        function_add_row(pass->builder->function, &pass->row);
    pass->row.start = pass->row.end;
}

/* Whether it is a call that changes a register which a row may use. */
static bool changes_preserved(const struct pass *pass, const struct node *node)
{
    const struct convention *convention = pass->flow->convention;
    if (node->instruction.control != CONTROL_CALL)
        return false;
    bool holds_return = value_is_of_frame(pass->state.registers[convention->return_column]);
    return node->instruction.clobbered & (convention->preserved | convention->link * holds_return);
}

/* The row of a call also serves while the callee runs, so it avoids what that changes. */
static bool row_at(const struct pass *pass, const struct node *node, struct row *row)
{
    const struct convention *convention = pass->flow->convention;
    if (!frame_row(&pass->state, convention, row))
        return false;
    if (!changes_preserved(pass, node))
        return true;
    struct state during;
    state_copy(&during, &pass->state);
    if (node->instruction.clobbered & convention->link)
        during.registers[convention->return_column] = (struct value){0};
    unsigned base = row->cfa.base;
    struct value cfa_holder = during.registers[base];
    if (base != convention->sp && node->instruction.clobbered >> base & 1)
        during.registers[base] = (struct value){0};
    if (frame_row(&during, convention, row))
        return true;
    during.registers[base] = cfa_holder;
    return frame_row(&during, convention, row);
}

/* Whether a function does more with its frame pointer than keep the chain of records. */
static bool relies_on_fp(const struct flow *flow, const struct evidence *evidence)
{
    const struct convention *convention = flow->convention;
    if (convention->frame_style != FRAME_RECORD_ONLY || !evidence->builds_frame)
        return evidence->builds_frame;
    VECTOR_EACH(effect, &flow->graph.effects)
        if (effect->base == convention->fp)
            return true;
    return false;
}

/* Where both pointers give the CFA, takes the one that a compiler would. */
static void choose_base(const struct pass *pass, struct row *row)
{
    const struct convention *convention = pass->flow->convention;
    unsigned base = pass->relies_on_fp ? convention->fp : convention->sp;
    struct value value = pass->state.registers[base];
    if (convention->frame_style != FRAME_RECORD && value_gives_cfa(value) &&
        value_gives_cfa(pass->state.registers[convention->sp]))
        row->cfa = rule_sum(base, -value_number(value));
}

static void refresh_row(struct pass *pass, const struct node *node)
{
    struct row row;
    pass->has_row = row_at(pass, node, &row);
    choose_base(pass, &row);
    pass->builder->function->has_b_key |= pass->state.signature == SIGNATURE_B;
    if (!pass->has_row || (pass->row.start != pass->row.end && row_same_rules(&row, &pass->row)))
        return;
    flush_row(pass);
    row.start = row.end = pass->row.end;
    row_copy(&pass->row, &row);
}

static bool only_padding_lies_in(const struct row_builder *builder, struct range range)
{
    while (range.start < range.end && need_at(builder, range.start) == NEED_PADDING)
        range.start++;
    return range.start == range.end;
}

static void extend_row(struct pass *pass, struct range instruction)
{
    struct row *row = &pass->row;
    if (row->end != instruction.start &&
        (row->start == row->end ||
         !only_padding_lies_in(pass->builder, (struct range){row->end, instruction.start}))) {
        flush_row(pass);
        row->start = instruction.start;
    }
    row->end = instruction.end;
    unsigned sp = pass->flow->convention->sp;
    if (row->cfa.base != sp && value_gives_cfa(pass->state.registers[sp]))
        function_add_depth(pass->builder->function, instruction,
                           -value_number(pass->state.registers[sp]));
}

static enum proof proof_at(const struct pass *pass, const struct node *node)
{
    if (node->block >= pass->evidence->proven_blocks)
        return PROOF_NONE;
    if (node->is_confirmed)
        return PROOF_RETURNED;
    /* An owner's branch that is never taken may lead into another function's part. */
    return pass->evidence->entry == pass->builder->function->start ? PROOF_ENTERED : PROOF_NONE;
}

static void judge_callee(struct pass *pass, const struct node *node, struct range call)
{
    const struct convention *convention = pass->flow->convention;
    if (!(node->instruction.clobbered & convention->link) ||
        !value_is_of_frame(pass->state.registers[convention->return_column]))
        return;
    struct state during;
    state_copy(&during, &pass->state);
    for (uint64_t left = node->instruction.clobbered; left; left &= left - 1)
        during.registers[__builtin_ctzll(left)] = (struct value){0};
    comparison_add_callee(&pass->comparison, call, &during);
}

static void judge(struct pass *pass, const struct node *node, struct range instruction)
{
    enum proof proof = proof_at(pass, node);
    if (pass->has_fde) {
        if (pass->is_stale || !comparison_stands(&pass->comparison, instruction.start, proof))
            comparison_add(&pass->comparison, instruction, &pass->state, pass->is_stale, proof);
        if (node->instruction.control == CONTROL_CALL)
            judge_callee(pass, node, instruction);
        return;
    }
    if (node->instruction.control == CONTROL_CALL ||
        !frame_is_empty(&pass->state, pass->flow->convention)) {
        pass->builder->may_need_cfi = true;
        pass->needs_cfi |= proof != PROOF_NONE;
    }
}

static void move_to(struct pass *pass, uint32_t index)
{
    struct flow *flow = pass->flow;
    const struct block *block = &flow->blocks.items[flow->graph.nodes.items[index].block];
    if (block->head == index) {
        pass->is_stale =
            pass->is_stale || !state_has_same_frame(&pass->state, &block->state, flow->convention);
        state_copy(&pass->state, &block->state);
    } else if (pass->state_is_at != index) {
        flow_state_at(flow, index, &pass->state);
        pass->is_stale = true;
    }
}

static void take(struct pass *pass, uint32_t index)
{
    struct flow *flow = pass->flow;
    const struct node *node = &flow->graph.nodes.items[index];
    struct range instruction = extent(pass->builder, node);
    bool is_padding = node_is_padding(node);
    move_to(pass, index);
    if (pass->is_stale || changes_preserved(pass, node))
        refresh_row(pass, node);
    if (pass->has_row)
        extend_row(pass, instruction);
    /* Padding after a call that does not return looks reached, and has the next block's CFI. */
    if (!pass->has_row && !is_padding)
        function_leave_undecided(pass->builder->function, pass->evidence->loss, node->address);
    else if (!is_padding)
        judge(pass, node, instruction);
    pass->is_stale = flow_advance(flow, index, &pass->state) || is_padding;
    pass->state_is_at = node->next;
}

/* The reached node that starts at an address which still needs something, or NONE. */
static uint32_t wanted_node_at(const struct pass *pass, const struct part *part, uint64_t address)
{
    const struct graph *graph = &pass->flow->graph;
    if (address >= pass->builder->function->end || need_at(pass->builder, address) == NEED_NOTHING)
        return NONE;
    uint32_t index = graph_node_at(graph, part, address);
    return index != NONE && graph->nodes.items[index].block != NONE ? index : NONE;
}

/* Takes instructions for as long as they adjoin and have rows. Returns where it stopped. */
static uint64_t take_run(struct pass *pass, const struct part *part, uint64_t start)
{
    uint64_t end = start;
    for (uint32_t index; (index = wanted_node_at(pass, part, end)) != NONE;) {
        take(pass, index);
        end += pass->flow->graph.nodes.items[index].instruction.size;
        if (!pass->has_row)
            break;
    }
    if (end != start)
        set_need(pass->builder, (struct range){start, MIN(end, pass->builder->function->end)},
                 NEED_NOTHING);
    return end;
}

static void report_missing(struct function *function)
{
    const struct function_row *first = &function->rows.items[0];
    struct finding finding = {FINDING_MISSING, first->start,
                              .truth = function->rules.items[first->first_rule]};
    function_add_finding(function, &finding);
}

bool row_builder_add(struct row_builder *builder, struct flow *flow,
                     const struct evidence *evidence)
{
    struct function *function = builder->function;
    const struct part *part = graph_part_at(&flow->graph, function->start);
    struct pass pass; /* too large to zero for each function */
    pass.builder = builder;
    pass.flow = flow;
    pass.evidence = evidence;
    pass.needs_cfi = false;
    pass.relies_on_fp = relies_on_fp(flow, evidence);
    pass.state_is_at = NONE;
    pass.is_stale = true;
    pass.row.start = pass.row.end = function->start;
    pass.has_fde = comparison_init(&pass.comparison, flow->graph.regions->code, flow->convention,
                                   function, &part->fde);

    pass.comparison.is_entered = evidence->returns || evidence->entry != function->start;
    bool is_terse = pass.has_fde && pass.comparison.fde.section == builder->terse_section;
    pass.comparison.unclaimed = is_terse ? UINT64_MAX : evidence->unrestored;

    bool has_taken = false;
    for (uint64_t address = function->start; address < function->end;) {
        uint64_t end = take_run(&pass, part, address);
        has_taken |= end != address;
        address = MAX(end, address + 1);
    }
    flush_row(&pass);
    if (pass.needs_cfi)
        report_missing(function);
    return has_taken;
}

bool row_builder_has_start(const struct row_builder *builder)
{
    return need_at(builder, builder->function->start) == NEED_NOTHING;
}

static int compare_rows(const void *a, const void *b)
{
    return COMPARE(((const struct function_row *)a)->start,
                   ((const struct function_row *)b)->start);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->column, b->column);
}

/* Where flows interleave, a row yields to the next. No two start together. */
static void order_rows(struct function *function)
{
    struct function_row *rows = function->rows.items;
    for (size_t i = 1; i < function->rows.count; i++) {
        if (rows[i].start < rows[i - 1].start) {
            vector_sort(&function->rows, compare_rows);
            break;
        }
    }
    for (size_t i = 1; i < function->rows.count; i++)
        rows[i - 1].end = MIN(rows[i - 1].end, rows[i].start);
}

void row_builder_find_conflicts(struct row_builder *builder, struct flow *flow,
                                const struct evidence *evidence)
{
    if (!builder->function->rows.count)
        return;
    order_rows(builder->function);
    conflicts_add(&builder->conflicts, builder->function, flow, evidence->proven_blocks);
}

/* Gives padding the row before it. */
static void close_rows(const struct row_builder *builder)
{
    struct function *function = builder->function;
    VECTOR_EACH(row, &function->rows) {
        uint64_t limit = row == vector_last(&function->rows) ? function->end : row[1].start;
        while (row->end < limit && need_at(builder, row->end) == NEED_PADDING)
            row->end++;
    }
}

void row_builder_finish(struct row_builder *builder, enum undecided reason)
{
    struct function *function = builder->function;
    if (builder->open_bytes) {
        const uint8_t *open =
            memchr(builder->needs.items, NEED_ROW, function->end - function->start);
        function_leave_undecided(function, reason, function->start + (open - builder->needs.items));
    }
    order_rows(function);
    conflicts_resolve(&builder->conflicts, function);
    if (builder->may_need_cfi && !function->findings.count && !function->undecided)
        function_leave_undecided(function, UNDECIDED_UNPROVEN, function->start);
    close_rows(builder);
    vector_sort(&function->findings, compare_findings);
    function->verdict = function->findings.count ? VERDICT_FAULTY
                        : function->undecided    ? VERDICT_UNDECIDED
                                                 : VERDICT_VERIFIED;
}

void row_builder_deinit(struct row_builder *builder)
{
    vector_deinit(&builder->needs);
    conflicts_deinit(&builder->conflicts);
}
