#include "infer/function.h"

#include "base/search.h"

const char *undecided_text(enum undecided reason)
{
    static const char *const texts[] = {
        [DECIDED] = "it is decided",
        [UNDECIDED_NO_CODE] = "there is no code",
        [UNDECIDED_UNDECODABLE] = "its bytes are not instructions",
        [UNDECIDED_UNREACHED] = "no known path leads there; it may be data",
        [UNDECIDED_NO_ENTRY] = "nothing shows that it is entered by a call",
        [UNDECIDED_NO_CALLER] = "it is entered without a return address",
        [UNDECIDED_UNBALANCED] = "a return does not find the return address",
        [UNDECIDED_TWO_DEPTHS] = "it is reached at two depths of the stack",
        [UNDECIDED_SHARED] = "functions with different frames share it",
        [UNDECIDED_FRAME_LOST] = "no register or known slot leads back to the caller",
        [UNDECIDED_UNPROVEN] = "its CFI can be neither confirmed nor refuted",
        [UNDECIDED_TOO_LARGE] = "it is too large, or leads into too much other code",
        [UNDECIDED_TOO_TANGLED] = "its control flow takes more than 64 passes to follow",
    };
    return texts[reason];
}

void function_row(const struct function *function, size_t index, struct row *row)
{
    const struct function_row *packed = &function->rows.items[index];
    const struct rule *rules = &function->rules.items[packed->first_rule];
    row->start = packed->start;
    row->end = packed->end;
    row->cfa = rules[0];
    row->return_column = function->return_column;
    row->is_signal_frame = false;
    row->is_return_signed = packed->is_return_signed;
    row->rule_count = packed->rule_count - 1;
    memcpy(row->rules, rules + 1, row->rule_count * sizeof *rules);
}

bool function_find_row(const struct function *function, uint64_t link_address, struct row *row)
{
    size_t count = count_at_most(function->rows.items, function->rows.count, start, link_address);
    if (!count || link_address >= function->rows.items[count - 1].end)
        return false;
    function_row(function, count - 1, row);
    return true;
}

bool function_is_covered(const struct function *function)
{
    uint64_t end = function->start;
    VECTOR_EACH(row, &function->rows)
        if (row->start == end)
            end = row->end;
    return function->undecided == DECIDED ||
           (function->undecided == UNDECIDED_UNPROVEN && end == function->end);
}

bool function_find_depth(const struct function *function, uint64_t link_address, int32_t *depth)
{
    VECTOR_EACH(known, &function->depths) {
        if (range_holds(known->range, link_address)) {
            *depth = known->depth;
            return function_find_row(function, link_address, &(struct row){0});
        }
    }
    return false;
}

void function_add_depth(struct function *function, struct range range, int32_t depth)
{
    struct function_depth *last = function->depths.count ? vector_last(&function->depths) : NULL;
    if (last && last->range.end == range.start && last->depth == depth)
        last->range.end = range.end;
    else
        vector_push(&function->depths, (struct function_depth){range, depth});
}

void function_add_row(struct function *function, const struct row *row)
{
    vector_push(&function->rows, (struct function_row){row->start, row->end, function->rules.count,
                                                       row->rule_count + 1, row->is_return_signed});
    vector_reserve(&function->rules, row->rule_count + 1);
    struct rule *rules = &function->rules.items[function->rules.count];
    rules[0] = row->cfa;
    memcpy(rules + 1, row->rules, row->rule_count * sizeof *rules);
    function->rules.count += row->rule_count + 1;
}

void function_add_finding(struct function *function, const struct finding *finding)
{
    VECTOR_EACH(known, &function->findings) {
        if (known->kind != finding->kind || known->column != finding->column)
            continue;
        if (finding->address < known->address)
            *known = *finding;
        return;
    }
    vector_push(&function->findings, *finding);
}

void function_leave_undecided(struct function *function, enum undecided reason, uint64_t address)
{
    if (function->undecided && function->undecided_address <= address)
        return;
    function->undecided = reason;
    function->undecided_address = address;
}

void function_deinit(struct function *function)
{
    vector_deinit(&function->rows);
    vector_deinit(&function->rules);
    vector_deinit(&function->depths);
    vector_deinit(&function->findings);
    vector_deinit(&function->disproved);
}
