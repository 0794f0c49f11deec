#include "infer/conflicts.h"

#include "infer/frame.h"

static const uint64_t whole_row = UINT64_MAX;

static bool holds(const struct state *state, const struct convention *convention,
                  const struct row *row, unsigned column)
{
    struct rule rule = row_rule(row, convention_column(convention, column));
    return rule.kind == RULE_UNDEFINED ||
           value_equal(frame_evaluate(state, convention, &rule), value_entry(column));
}

static uint64_t failing_columns(const struct state *state, const struct convention *convention,
                                const struct row *row)
{
    if (!value_equal(frame_evaluate(state, convention, &row->cfa), value_stack(ANCHOR_CFA, 0)) ||
        !holds(state, convention, row, convention->return_column) ||
        row->is_return_signed != (state->signature != SIGNATURE_NONE))
        return whole_row;
    uint64_t failing = 0;
    for (uint64_t left = convention->preserved; left; left &= left - 1)
        if (!holds(state, convention, row, __builtin_ctzll(left)))
            failing |= left & -left;
    return failing;
}

static void mark(struct conflicts *conflicts, const struct function *function,
                 const struct node *node, uint64_t columns)
{
    size_t size = function->end - function->start, offset = node->address - function->start;
    if (!conflicts->columns.count) {
        vector_reserve(&conflicts->columns, size);
        memset(conflicts->columns.items, 0, size * sizeof *conflicts->columns.items);
        conflicts->columns.count = size;
    }
    for (size_t i = offset; i < MIN(offset + node->instruction.size, size); i++)
        conflicts->columns.items[i] |= columns;
}

void conflicts_add(struct conflicts *conflicts, const struct function *function, struct flow *flow,
                   uint32_t block_count)
{
    const struct node *nodes = flow->graph.nodes.items;
    conflicts->convention = flow->convention;
    for (uint32_t block = 0; block < block_count; block++) {
        uint32_t index = flow->blocks.items[block].head;
        if (!range_holds((struct range){function->start, function->end}, nodes[index].address))
            continue;
        struct state state;
        flow_state_at(flow, index, &state);
        for (; index != NONE && nodes[index].block == block; index = nodes[index].next) {
            struct row row;
            bool has_row = !node_is_padding(&nodes[index]) &&
                           function_find_row(function, nodes[index].address, &row);
            uint64_t columns = has_row ? failing_columns(&state, flow->convention, &row) : 0;
            if (columns)
                mark(conflicts, function, &nodes[index], columns);
            flow_advance(flow, index, &state);
        }
    }
}

static uint64_t columns_at(const struct conflicts *conflicts, const struct function *function,
                           uint64_t address)
{
    return conflicts->columns.items[address - function->start];
}

static void add_row_without(struct function *function, const struct convention *convention,
                            const struct row *row, struct range range, uint64_t columns)
{
    if (columns == whole_row)
        return function_leave_undecided(function, UNDECIDED_SHARED, range.start);
    struct row rest;
    row_copy(&rest, row);
    rest.start = range.start;
    rest.end = range.end;
    rest.rule_count = 0;
    for (unsigned reg = 0; reg < MAX(convention->register_count, ARCH_WALKED_REGISTERS); reg++) {
        unsigned column = convention_column(convention, reg);
        struct rule rule = columns >> reg & 1
                               ? (struct rule){.kind = RULE_UNDEFINED, .column = column}
                               : row_rule(row, column);
        if (rule.kind != RULE_SAME)
            rest.rules[rest.rule_count++] = rule;
    }
    function_add_row(function, &rest);
}

static void cut_rows(const struct conflicts *conflicts, struct function *function)
{
    AUTO(function_deinit) struct function old = {.return_column = function->return_column};
    old.rows = function->rows;
    old.rules = function->rules;
    function->rows = (__typeof__(old.rows)){0};
    function->rules = (__typeof__(old.rules)){0};
    for (size_t i = 0; i < old.rows.count; i++) {
        struct row row;
        function_row(&old, i, &row);
        for (struct range run = {row.start, row.start}; run.start < row.end; run.start = run.end) {
            uint64_t columns = columns_at(conflicts, function, run.start);
            while (run.end < row.end && columns_at(conflicts, function, run.end) == columns)
                run.end++;
            add_row_without(function, conflicts->convention, &row, run, columns);
        }
    }
}

static bool touches(const struct conflicts *conflicts, const struct function *function,
                    struct range range)
{
    while (range.start < range.end && !columns_at(conflicts, function, range.start))
        range.start++;
    return range.start < range.end;
}

static void drop_findings(const struct conflicts *conflicts, struct function *function)
{
    size_t kept = 0;
    VECTOR_EACH(finding, &function->findings) {
        uint64_t columns = columns_at(conflicts, function, finding->address);
        unsigned reg = convention_register(conflicts->convention, finding->column);
        if (finding->kind == FINDING_WRONG_REGISTER ? columns >> reg & 1 : columns == whole_row)
            function_leave_undecided(function, UNDECIDED_SHARED, finding->address);
        else
            function->findings.items[kept++] = *finding;
    }
    function->findings.count = kept;
    vector_keep_if(range, &function->disproved,
                   function->findings.count && !touches(conflicts, function, *range));
}

void conflicts_resolve(struct conflicts *conflicts, struct function *function)
{
    if (!conflicts->columns.count)
        return;
    cut_rows(conflicts, function);
    drop_findings(conflicts, function);
    conflicts->columns.count = 0;
}

void conflicts_deinit(struct conflicts *conflicts)
{
    vector_deinit(&conflicts->columns);
}
