#include "agent/tracer/sites.h"

#include "agent/common/footprint.h"
#include "agent/common/gate.h"
#include "agent/tracer/aside.h"
#include "agent/tracer/objects.h"
#include "arch/host_jumps.h"
#include "unwind/expression.h"
#include "unwind/nearby_code.h"

enum { MOST_PADDING = 64, MOST_ENTRY_ROOM = 256, WORKSPACES = 64 };

/* What reading a rule takes, which is too much for a stack that may be small. */
struct workspace {
    const struct loaded_object *object;
    struct fde fde, next_fde;
    struct cfi_program program;
    struct row_answer answer;
};

static struct pool {
    /* A handler that jumps away keeps the one that it has interrupted for good. */
    _Atomic bool is_taken[WORKSPACES];
    struct workspace workspaces[WORKSPACES];
} * pool;

/* A site to be read. */
struct request {
    struct site *site;
    uintptr_t address;
    uint64_t vector_length; /* 0 unless the site is known to be scaled */
};

bool sites_reserve(void)
{
    pool = footprint_map(NULL, sizeof *pool);
    return pool && site_table_reserve();
}

void sites_give_back(void)
{
    site_table_give_back();
    if (pool)
        footprint_unmap(pool, sizeof *pool);
}

static enum site_base base_of(const struct rule *rule)
{
    return rule->base == host_arch->sp   ? SITE_BASE_SP
           : rule->base == host_arch->fp ? SITE_BASE_FP
           : rule->base == BASE_CFA      ? SITE_BASE_CFA
                                         : SITE_BASE_NONE;
}

struct place {
    enum site_base base; /* SITE_BASE_NONE if a site cannot say it */
    int64_t offset;
};

/* Only a signal shows what is in the other registers. All its frames have them in the same order.
 */
static struct place place_in_signal_frame(uint8_t number)
{
    const struct row *row = host_arch->signal_stubs->row;
    struct rule saved = row_rule(row, number);
    return (struct place){saved.kind == RULE_LOAD ? SITE_BASE_SIGNAL : SITE_BASE_NONE,
                          saved.offset - row_rule(row, row->return_column).offset};
}

/* In a large frame, the slot may be far from the CFA but near the register that leads to that. */
static struct place place_of(const struct row *row, uint8_t column)
{
    struct rule rule = row_rule(row, column);
    if (rule.kind == RULE_SAME || (rule.kind == RULE_SUM && !rule.offset))
        return place_in_signal_frame(rule.kind == RULE_SAME ? column : rule.base);
    struct place place = {base_of(&rule), rule.offset};
    if (place.base == SITE_BASE_CFA && place.offset < INT16_MIN && row->cfa.kind == RULE_SUM)
        place = (struct place){base_of(&row->cfa), place.offset + row->cfa.offset};
    else if (place.base == SITE_BASE_CFA)
        place.offset += host_arch->cfa_above_sp;
    bool fits = rule.kind == RULE_LOAD && !rule.addend && !rule.vectors &&
                place.offset == (int16_t)place.offset;
    return fits ? place : (struct place){SITE_BASE_NONE};
}

/* SITE_NO_RULE if a site cannot say what the row does. */
static enum site_kind take_row(struct site *site, const struct row *row)
{
    bool is_sum = row->cfa.kind == RULE_SUM, keeps_fp = !row_rule(row, host_arch->fp).kind;
    bool is_load = row->cfa.kind == RULE_LOAD && row->cfa.addend == host_arch->cfa_above_sp;
    struct place back = place_of(row, row->return_column);
    struct place fp = keeps_fp ? (struct place){0} : place_of(row, host_arch->fp);
    if (!back.base || !(keeps_fp || fp.base) || !(is_sum || is_load) || !base_of(&row->cfa))
        return SITE_NO_RULE;
    site->cfa_base = base_of(&row->cfa);
    site->cfa_offset = row->cfa.offset - (is_sum ? host_arch->cfa_above_sp : 0);
    site->fp_base = fp.base;
    site->fp_offset = fp.offset;
    site->return_base = back.base;
    site->return_offset = back.offset;
    if (row->is_signal_frame)
        return back.base == SITE_BASE_SP ? SITE_SIGNAL : SITE_NO_RULE;
    if (HOST_CALL_PUSHES && (back.base != SITE_BASE_CFA || back.offset != -ARCH_WORD_SIZE))
        return SITE_NO_RULE;
    if (back.base == SITE_BASE_SIGNAL || fp.base == SITE_BASE_SIGNAL)
        return is_sum ? SITE_LEAF : SITE_NO_RULE;
    return is_sum ? SITE_PLAIN : SITE_LOADED;
}

static bool may_scale(const struct row *row)
{
    for (unsigned i = 0; i < row->rule_count; i++)
        if (rule_is_expression(&row->rules[i]) || row->rules[i].vectors)
            return true;
    return rule_is_expression(&row->cfa);
}

static enum site_kind take_scaled_row(struct site *site, struct row *row, uint64_t vector_length)
{
    expression_fold(host_arch, vector_length, &row->cfa);
    for (unsigned i = 0; i < row->rule_count; i++)
        expression_fold(host_arch, vector_length, &row->rules[i]);
    return take_row(site, row);
}

static bool starts_with_frame(struct workspace *work, const struct fde *fde)
{
    const struct rule *fresh = &host_arch->entry_row->cfa, *cfa = &work->program.row.cfa;
    return cfi_program_find(&work->program, fde, fde->start) == CFI_OK &&
           (cfa->base != fresh->base || cfa->offset != fresh->offset);
}

/* The FDE of a cold part follows its function's. So does that of the next function, but its code
 * follows too, starts without a frame, and is not branched to. */
static uintptr_t find_part(struct workspace *work)
{
    const struct fde *fde = &work->fde;
    struct fde *next = &work->next_fde;
    uintptr_t bias = work->object->load_bias;
    size_t offset = fde->offset;
    do
        if (cfi_next_fde(fde->section, &offset, next) != CFI_OK)
            return fde->start;
    while (next->offset == fde->offset);
    bool is_part = next->start - fde->end >= MOST_PADDING || starts_with_frame(work, next) ||
                   host_branches_to(bias + fde->start, bias + fde->end, bias + next->start);
    return is_part ? next->start : fde->start;
}

/* Returns whether any table knows the function. On some machines, the room for patching a
 * function's entry comes before its FDE. */
static bool find_function(struct site *site, struct workspace *work, uint64_t link_address)
{
    const struct cfi_table *table = &work->object->eh_frame;
    bool has_fde = cfi_table_find_fde(table, link_address, &work->fde) == CFI_OK;
    uint64_t start = work->fde.start;
    if (has_fde || packed_table_function_start(&work->object->packed, link_address, &start)) {
        site->part_offset = site->function_offset = (int32_t)(start - link_address);
        if (has_fde && start == link_address)
            site->part_offset = (int32_t)(find_part(work) - start);
        return true;
    }
    size_t next = cfi_table_after(table, link_address);
    uintptr_t distance = next < table->count ? cfi_table_start(table, next) - link_address : 0;
    site->part_offset = distance <= MOST_ENTRY_ROOM && !HOST_CALL_PUSHES ? distance : 0;
    return false;
}

/* A site is one byte before a return address, or an instruction: its key does not say which. */
static enum walk_end find_row(struct workspace *work, uint64_t link_address)
{
    struct row_answer *answer = &work->answer;
    loaded_object_answer(work->object, (struct code_address){link_address + 1, true},
                         &work->program, answer);
    if (answer->verdict == WALK_BAD_RETURN || answer->verdict == WALK_NO_RULE)
        loaded_object_answer(work->object, (struct code_address){link_address}, &work->program,
                             answer);
    return answer->verdict;
}

static enum site_kind read_rule(struct site *site, struct workspace *work,
                                const struct request *request)
{
    uint64_t link_address = request->address - work->object->load_bias;
    bool is_in_function = find_function(site, work, link_address);
    enum walk_end verdict = find_row(work, link_address);
    if (verdict != WALK_ONWARD && !is_in_function &&
        cfi_table_find_fde(&work->object->eh_frame, link_address + 1, &work->fde) == CFI_OK)
        return SITE_ROOT; /* a coroutine's first return address is the start of a function */
    if (verdict != WALK_ONWARD)
        return verdict == WALK_ROOT ? SITE_ROOT : SITE_NO_RULE;
    if (request->vector_length)
        return take_scaled_row(site, &work->answer.row, request->vector_length);
    enum site_kind kind = take_row(site, &work->answer.row);
    return kind == SITE_NO_RULE && agent.has_vector_length && may_scale(&work->answer.row)
               ? SITE_SCALED
               : kind;
}

/* An emulator, or an old kernel, puts the stub that ends a signal handler in memory of no file. */
static enum site_kind read_loose_stub(struct site *site, uintptr_t return_address)
{
    const struct row *row =
        agent_is_readable(return_address)
            ? nearby_code_signal_row(nearby_code_in_page(host_arch, return_address))
            : NULL;
    return row ? take_row(site, row) : SITE_NO_RULE;
}

/* Threads that race here write the same values. */
static void read_site(const struct request *request, struct workspace *work,
                      const struct object *object)
{
    struct site read = {request->site->address, .object = object ? object->number : 0};
    work->object = object ? &object->loaded : NULL;
    enum site_kind kind =
        object ? read_rule(&read, work, request) : read_loose_stub(&read, request->address + 1);
    *request->site = read;
    request->site->kind = kind;
}

/* The usual way. It calls nothing outside the agent, so it need not block signals; and so it makes
 * no system call, which a filter that the agent has not seen might punish. But it takes a
 * kilobyte of stack, which a coroutine may not have. */
static bool read_in_place(const struct request *request)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (!gate_is_closed &&
        !(agent_is_on_stack(sp) && sp - agent_thread.stack_floor > AGENT_PAGE_SIZE))
        return false;
    const struct object *object = objects_find(request->address);
    for (size_t i = 0; object && i < WORKSPACES; i++) {
        if (atomic_exchange(&pool->is_taken[i], true))
            continue;
        uint64_t start_ticks = agent_start_ticks();
        read_site(request, &pool->workspaces[i], object);
        pool->is_taken[i] = false;
        agent_discount(start_ticks);
        return true;
    }
    return false;
}

static void read_aside(void *context)
{
    const struct request *request = context;
    struct workspace work;
    if (!objects_find(request->address))
        objects_update();
    read_site(request, &work, objects_find(request->address));
}

/* Leaves it unread only if the agent leaves the process. */
static struct site *find_or_read(uintptr_t address, uint64_t vector_length, struct site *spare)
{
    struct site *site = address ? site_table_claim(site_scaled_key(address, vector_length)) : NULL;
    if (!site) {
        site = spare;
        site->address = address;
        site->kind = SITE_UNREAD;
    }
    struct request request = {site, address, vector_length};
    if (!site->kind && !read_in_place(&request))
        agent_run_aside(read_aside, &request);
    return site;
}

const struct site *sites_learn(uintptr_t address, struct site *spare)
{
    struct site *site = find_or_read(address, 0, spare);
    if (site->kind == SITE_SCALED) {
        *spare = *find_or_read(address, host_vector_length(), spare);
        spare->address = address;
        site = spare;
    }
    if (LIKELY(site->kind || !agent.has_left))
        return site;
    *spare = (struct site){address, .kind = SITE_ROOT};
    return spare;
}

bool sites_is_within(const struct site *site, uintptr_t function)
{
    struct site spare = {0};
    const struct site *entry = sites_get(function, &spare);
    return site_function(site) == site_function(entry) ||
           site_function(site) == function + entry->part_offset;
}
