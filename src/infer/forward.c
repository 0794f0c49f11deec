/* A call may not return, and then what follows it is another function. So the paths with the fewest
 * calls go first, and the first path that returns decides. */
#include "infer/forward.h"

#include "base/map.h"
#include "base/vector.h"
#include "infer/symbolic.h"
#include "unwind/nearby_code.h"

enum {
    MOST_INSTRUCTIONS = 4096,
    MOST_WITH_FRAME_POINTER = 128, /* more, once the code has used one: that will do */
    MOST_WAITING_PATHS = 256,
};

struct path {
    uint64_t address;
    bool has_called;
    struct term sp_at_call; /* the highest */
    bool has_begun_anew;    /* padding or a prologue has followed a call */
    struct symbolic state;
};

struct scan {
    const struct forward_code *code;
    const struct arch *arch;
    const struct decoder *decoder;
    VECTOR(struct path) branches, after_calls; /* waiting */
    struct map visited;
    size_t most_visited;
    bool uses_fp;
    bool inherits_fp;   /* a path returns with the frame pointer as it found it */
    bool has_tail_call; /* whose row is the result so far */
    struct row *row;
};

/* The registers with which the caller goes on. */
struct departure {
    struct term cfa, return_address;
    struct term registers[ARCH_WALKED_REGISTERS];
};

static struct rule rule_for(struct term term, struct term cfa)
{
    struct term place = term_place(term);
    if (term_comparable(place, cfa))
        return rule_load(BASE_CFA, place.offset - cfa.offset, 0);
    if (!term.is_known || term_is_constant(term) || term.loads > 1)
        return (struct rule){RULE_UNDEFINED};
    return term.loads ? rule_load(term.base, term.at[0], (int32_t)term.offset)
                      : rule_sum(term.base, term.offset);
}

static void put_rule(struct row *row, unsigned column, struct term term, struct term cfa)
{
    if (!term_equal(term, term_register(column)))
        row_set_rule(row, column, rule_for(term, cfa));
}

/* A function that is run into after a call seems to have made that call without a frame. */
static bool is_next_function(const struct scan *scan, const struct path *path, struct term cfa)
{
    return path->has_begun_anew &&
           term_equal(cfa, term_add(path->sp_at_call, scan->arch->entry_row->cfa.offset));
}

static bool is_plausible(const struct scan *scan, const struct path *path,
                         const struct departure *departure)
{
    const struct arch *arch = scan->arch;
    struct term cfa = departure->cfa, address = departure->return_address;
    bool is_in_register = address.is_known && !address.loads && !address.offset &&
                          !term_is_constant(address) && arch_has_link_register(arch);
    bool is_under_sp =
        term_comparable(cfa, term_register(arch->sp)) && cfa.offset < arch->entry_row->cfa.offset;
    return symbolic_is_of_stack(&path->state, cfa) && cfa.loads <= 1 && !is_under_sp &&
           (is_in_register || symbolic_is_of_stack(&path->state, term_place(address))) &&
           !is_next_function(scan, path, cfa);
}

static bool depart(struct scan *scan, const struct path *path, const struct departure *departure)
{
    const struct arch *arch = scan->arch;
    if (!is_plausible(scan, path, departure))
        return false;
    struct row *row = scan->row;
    row_copy(row, arch->entry_row);
    row->cfa = rule_for(departure->cfa, (struct term){0});
    row->is_return_signed = arch->frame_pointer_row->is_return_signed;
    for (unsigned reg = 0; reg < ARCH_WALKED_REGISTERS; reg++)
        if (arch->callee_saved >> reg & 1 && reg != row->return_column)
            put_rule(row, reg, departure->registers[reg], departure->cfa);
    put_rule(row, row->return_column, departure->return_address, departure->cfa);
    return true;
}

static struct term evaluate(const struct symbolic *state, struct rule rule, unsigned column,
                            struct term cfa)
{
    if (rule.kind == RULE_SAME && column < ARCH_WALKED_REGISTERS)
        return state->registers[column];
    if ((rule.kind != RULE_SUM && rule.kind != RULE_LOAD) || rule.vectors ||
        (rule.base != BASE_CFA && rule.base >= ARCH_WALKED_REGISTERS))
        return (struct term){0};
    struct term sum =
        term_add(rule.base == BASE_CFA ? cfa : state->registers[rule.base], rule.offset);
    return rule.kind == RULE_SUM ? sum : term_add(symbolic_load(state, sum), rule.addend);
}

/* The path has come to a place where the row is known. */
static bool depart_by_row(struct scan *scan, const struct path *path, const struct row *row)
{
    const struct symbolic *state = &path->state;
    struct departure departure = {evaluate(state, row->cfa, BASE_CFA, (struct term){0})};
    departure.return_address =
        evaluate(state, row_rule(row, row->return_column), row->return_column, departure.cfa);
    for (unsigned reg = 0; reg < ARCH_WALKED_REGISTERS; reg++)
        departure.registers[reg] = evaluate(state, row_rule(row, reg), reg, departure.cfa);
    return !row->is_signal_frame && depart(scan, path, &departure);
}

/* Where a call pushes the return address, that marks the frame's end even if the function goes on
 * to drop its arguments. */
static bool depart_by_return(struct scan *scan, const struct path *path)
{
    const struct arch *arch = scan->arch;
    const struct term *registers = path->state.registers;
    struct departure departure = {.return_address = registers[REGISTER_SCRATCH]};
    departure.cfa = arch_has_link_register(arch)
                        ? term_add(registers[arch->sp], arch->cfa_above_sp)
                        : term_add(term_place(departure.return_address), ARCH_WORD_SIZE);
    memcpy(departure.registers, registers, sizeof departure.registers);
    return depart(scan, path, &departure);
}

/* Whether the last thing that was taken off the stack is the caller's frame pointer, or the return
 * address is back in its register. */
static bool has_left_frame(const struct arch *arch, const struct term *registers)
{
    struct term sp = registers[arch->sp];
    if (!arch_has_link_register(arch))
        return term_equal(term_add(term_place(registers[arch->fp]), ARCH_WORD_SIZE), sp);
    struct term place = term_place(registers[arch->entry_row->return_column]);
    return term_comparable(place, sp) && place.offset < sp.offset + arch->cfa_above_sp;
}

static void put_off(struct scan *scan, const struct path *path, uint64_t address, bool is_call)
{
    __auto_type waiting = is_call ? &scan->after_calls : &scan->branches;
    if (waiting->count == MOST_WAITING_PATHS || map_get(&scan->visited, address) != MAP_ABSENT)
        return;
    vector_push(waiting, *path);
    vector_last(waiting)->address = address;
}

static void pass_call(struct path *path)
{
    symbolic_call(&path->state);
    struct term sp = path->state.registers[path->state.arch->sp];
    if (!path->sp_at_call.is_known ||
        (term_comparable(sp, path->sp_at_call) && sp.offset > path->sp_at_call.offset))
        path->sp_at_call = sp;
    path->has_called = true;
}

enum progress { PATH_GOES_ON, PATH_ENDS, PATH_DECIDES };

/* Code that joins a file's, as a trace goes back to its interpreter, has the frame that the file's
 * table describes. That is asked as late as can be: tables ignore how such code is entered. */
static enum progress jump(struct scan *scan, struct path *path, uint64_t address,
                          const struct instruction *instruction)
{
    const struct term *registers = path->state.registers;
    bool is_direct = !instruction->is_indirect || term_is_constant(registers[REGISTER_SCRATCH]);
    uint64_t target = instruction->is_indirect ? (uint64_t)registers[REGISTER_SCRATCH].offset
                                               : instruction->target;
    if (instruction->condition != CONDITION_ALWAYS) {
        if (is_direct)
            put_off(scan, path, target, false);
        return PATH_GOES_ON;
    }
    if (!scan->has_tail_call && has_left_frame(scan->arch, registers))
        scan->has_tail_call = depart_by_row(scan, path, scan->arch->entry_row);
    path->address = target;
    if (is_direct)
        return PATH_GOES_ON;
    struct row row;
    bool has_row = scan->code->find_table_row(scan->code->context, address, &row);
    return has_row && depart_by_row(scan, path, &row) ? PATH_DECIDES : PATH_ENDS;
}

static bool run_instruction(struct scan *scan, struct path *path, struct instruction *instruction)
{
    uint8_t bytes[ARCH_CODE_CONTEXT];
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    size_t size = scan->code->read(scan->code->context, path->address, bytes, sizeof bytes);
    if (!size || path->address % scan->decoder->instruction_alignment)
        return false;
    scan->decoder->decode(bytes, size, path->address, instruction, effects);
    if (instruction->control == CONTROL_INVALID || instruction->is_odd ||
        !symbolic_apply(&path->state, instruction, effects))
        return false;
    const struct symbolic *state = &path->state;
    struct term sp = state->registers[scan->arch->sp];
    path->address += instruction->size;
    path->has_begun_anew |=
        (path->has_called && instruction->is_filler) ||
        (term_comparable(sp, path->sp_at_call) && sp.offset < path->sp_at_call.offset);
    if (state->uses_fp && !scan->uses_fp)
        scan->most_visited = scan->visited.count + MOST_WITH_FRAME_POINTER;
    scan->uses_fp |= state->uses_fp;
    /* A path that has lost the stack would only keep others from the code that it visits. */
    return symbolic_is_of_stack(state, sp) || instruction->control == CONTROL_RETURN ||
           symbolic_is_of_stack(state, state->registers[scan->arch->fp]);
}

static enum progress advance(struct scan *scan, struct path *path)
{
    uint64_t address = path->address;
    size_t count = scan->visited.count;
    struct instruction instruction;
    if (count >= scan->most_visited || map_intern(&scan->visited, address, count) != count ||
        !run_instruction(scan, path, &instruction))
        return PATH_ENDS;
    switch (instruction.control) {
    case CONTROL_JUMP:
        return jump(scan, path, address, &instruction);
    case CONTROL_CALL:
        pass_call(path);
        put_off(scan, path, path->address, true);
        return PATH_ENDS;
    case CONTROL_RETURN:
        if (depart_by_return(scan, path))
            return PATH_DECIDES;
        scan->inherits_fp |= !path->has_called && term_equal(path->state.registers[scan->arch->fp],
                                                             term_register(scan->arch->fp));
        break;
    default:
        break;
    }
    return instruction_continues(&instruction) ? PATH_GOES_ON : PATH_ENDS;
}

static bool explore(struct scan *scan, struct path *path)
{
    for (;;) {
        enum progress progress;
        while ((progress = advance(scan, path)) == PATH_GOES_ON)
            continue;
        if (progress == PATH_DECIDES)
            return true;
        if (!scan->branches.count) {
            __auto_type empty = scan->branches;
            scan->branches = scan->after_calls;
            scan->after_calls = empty;
        }
        if (!scan->branches.count)
            return scan->has_tail_call;
        *path = scan->branches.items[--scan->branches.count];
    }
}

bool forward_follows_call(const struct forward_code *code, uint64_t address)
{
    uint8_t bytes[ARCH_CODE_CONTEXT];
    for (size_t size = sizeof bytes; size; size--)
        if (code->read(code->context, address - size, bytes, size) == size)
            return nearby_code_follows_call((struct nearby_code){code->arch, bytes + size, size});
    return false;
}

/* Code that has only inherited a frame pointer never reaches through it. An interpreter may push a
 * return address that follows no call, but so may a wrong row find one: only that sign counts
 * there. */
enum forward_verdict forward_infer(const struct forward_code *code, struct code_address address,
                                   struct row *row)
{
    const struct arch *arch = code->arch;
    struct scan scan = {code, arch, decoder_for(arch), .most_visited = MOST_INSTRUCTIONS,
                        .row = row};
    if (!scan.decoder)
        return FORWARD_UNDECIDED;
    struct path path = {address.link_address};
    symbolic_init(&path.state, arch);
    if (address.is_return)
        pass_call(&path);
    bool is_decided = explore(&scan, &path) && (!address.is_return || row->cfa.base == arch->fp ||
                                                forward_follows_call(code, address.link_address));
    vector_deinit(&scan.branches);
    vector_deinit(&scan.after_calls);
    map_deinit(&scan.visited);
    if (is_decided)
        return FORWARD_DECIDED;
    if (scan.inherits_fp)
        return FORWARD_FRAMELESS;
    row_copy(row, arch->frame_pointer_row);
    return scan.uses_fp && row->cfa.base == arch->fp ? FORWARD_FRAMED : FORWARD_UNDECIDED;
}
