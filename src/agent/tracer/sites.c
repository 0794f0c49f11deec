#include "agent/tracer/sites.h"

#include "agent/common/footprint.h"
#include "agent/common/gate.h"
#include "agent/tracer/objects.h"
#include "arch/host_jumps.h"
#include "base/hash.h"
#include "cfi/program.h"
#include "cfi/table.h"
#include "unwind/nearby_code.h"

enum { MOST_PROBES = 64, MOST_PADDING = 64, MOST_ENTRY_ROOM = 256, WORKSPACES = 64 };

/* What reading a rule takes, which is too much for a stack that may be small. */
struct workspace {
    const struct object_extent *object; /* or NULL */
    struct cfi_table table;
    struct fde fde, next_fde;
    struct cfi_program program;
};

static struct table {
    struct site sites[SITE_COUNT];
    uint32_t used[SITE_COUNT]; /* the entries in use, so that forgetting need not touch them all */
    _Atomic uint32_t used_count;
    /* A handler that jumps away keeps the one that it has interrupted for good. */
    _Atomic bool is_workspace_taken[WORKSPACES];
    struct workspace workspaces[WORKSPACES];
} * known;

bool sites_reserve(void)
{
    known = footprint_map(NULL, sizeof *known);
    agent.sites = known ? known->sites : NULL;
    return known;
}

void sites_give_back(void)
{
    if (known)
        footprint_unmap(known, sizeof *known);
}

static struct cfi_section section_from(const struct object_extent *object, uintptr_t start)
{
    uintptr_t end = start < object->tables_end ? object->tables_end : object->end;
    return (struct cfi_section){CFI_EH_FRAME, hook_arch, (const uint8_t *)start, end - start,
                                start};
}

static bool open_table(const struct object_extent *object, struct cfi_table *table)
{
    struct cfi_section section = section_from(object, object->eh_frame_header);
    struct cfi_header header;
    if (!object->eh_frame_header || cfi_read_header(&section, &header) != CFI_OK || !header.pairs)
        return false;
    section = section_from(object, header.eh_frame_address);
    return cfi_table_init(table, &section, &header) == CFI_OK;
}

static enum site_base base_of(const struct rule *rule)
{
    return rule->base == hook_arch->sp   ? SITE_BASE_SP
           : rule->base == hook_arch->fp ? SITE_BASE_FP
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
    const struct row *row = hook_arch->signal_stubs->row;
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
        place.offset += hook_arch->cfa_above_sp;
    bool fits = rule.kind == RULE_LOAD && !rule.addend && place.offset == (int16_t)place.offset;
    return fits ? place : (struct place){SITE_BASE_NONE};
}

static enum site_kind take_row(struct site *site, const struct row *row)
{
    if (row_rule(row, row->return_column).kind == RULE_UNDEFINED)
        return SITE_ROOT;
    bool is_sum = row->cfa.kind == RULE_SUM, keeps_fp = !row_rule(row, hook_arch->fp).kind;
    bool is_load = row->cfa.kind == RULE_LOAD && row->cfa.addend == hook_arch->cfa_above_sp;
    struct place back = place_of(row, row->return_column);
    struct place fp = keeps_fp ? (struct place){0} : place_of(row, hook_arch->fp);
    if (!back.base || !(keeps_fp || fp.base) || !(is_sum || is_load) || !base_of(&row->cfa))
        return SITE_NO_RULE;
    site->cfa_base = base_of(&row->cfa);
    site->cfa_offset = row->cfa.offset - (is_sum ? hook_arch->cfa_above_sp : 0);
    site->fp_base = fp.base;
    site->fp_offset = fp.offset;
    site->return_base = back.base;
    site->return_offset = back.offset;
    if (row->is_signal_frame)
        return back.base == SITE_BASE_SP ? SITE_SIGNAL : SITE_NO_RULE;
    if (HOST_CALL_PUSHES && (back.base != SITE_BASE_CFA || back.offset != -ARCH_WORD_SIZE))
        return SITE_NO_RULE;
    if (back.base == SITE_BASE_CFA && back.offset >= hook_arch->cfa_above_sp)
        return SITE_NO_RULE; /* the slot would be in the caller's frame, so the CFA is wrong */
    if (back.base == SITE_BASE_SIGNAL || fp.base == SITE_BASE_SIGNAL)
        return is_sum ? SITE_LEAF : SITE_NO_RULE;
    return is_sum ? SITE_PLAIN : SITE_LOADED;
}

/* It lasts until the next call. NULL if there is none. */
static const struct row *row_at(struct workspace *work, const struct fde *fde, uintptr_t address)
{
    return cfi_program_find(&work->program, fde, address) == CFI_OK ? &work->program.row : NULL;
}

static bool starts_with_frame(struct workspace *work, const struct fde *fde)
{
    const struct row *row = row_at(work, fde, fde->start);
    const struct rule *fresh = &hook_arch->entry_row->cfa;
    return row && (row->cfa.base != fresh->base || row->cfa.offset != fresh->offset);
}

/* The FDE of a cold part follows its function's. So does that of the next function, but its code
 * follows too, starts without a frame, and is not branched to. */
static uintptr_t find_part(struct workspace *work)
{
    const struct fde *fde = &work->fde;
    struct fde *next = &work->next_fde;
    size_t offset = fde->offset;
    do
        if (cfi_next_fde(fde->section, &offset, next) != CFI_OK)
            return fde->start;
    while (next->offset == fde->offset);
    bool is_part = next->start - fde->end >= MOST_PADDING || starts_with_frame(work, next) ||
                   host_branches_to(fde->start, fde->end, next->start);
    return is_part ? next->start : fde->start;
}

static struct nearby_code code_near(const struct object_extent *object, uintptr_t address)
{
    bool is_code = object && object->code_start <= address && address < object->code_end;
    return is_code || agent_is_readable(address)
               ? nearby_code_in_page(hook_arch, address)
               : (struct nearby_code){hook_arch, (const uint8_t *)address};
}

static enum site_kind read_fde(struct site *site, struct workspace *work)
{
    site->function_offset = work->fde.start - site->address;
    site->part_offset = site->function_offset ?: (int32_t)(find_part(work) - work->fde.start);
    const struct row *row = row_at(work, &work->fde, site->address);
    return row ? take_row(site, row) : SITE_NO_RULE;
}

/* On some machines, the room for patching a function's entry comes before its FDE. */
static enum site_kind read_without_fde(struct site *site, const struct workspace *work)
{
    const struct cfi_table *table = &work->table;
    const struct row *stub = nearby_code_stub_row(code_near(work->object, site->address));
    size_t next = cfi_table_after(table, site->address);
    uintptr_t distance = next < table->count ? cfi_table_start(table, next) - site->address : 0;
    site->part_offset = distance <= MOST_ENTRY_ROOM && !HOST_CALL_PUSHES ? distance : 0;
    return stub ? take_row(site, stub) : SITE_NO_RULE;
}

/* A site is one byte before its return address. If no call precedes that, it is the stub that ends
 * a signal handler, or the start of the function at the bottom of a coroutine. */
static enum site_kind read_rule(struct site *site, struct workspace *work)
{
    uintptr_t after = site->address + 1;
    const struct row *signal_row = nearby_code_signal_row(code_near(work->object, after));
    if (signal_row)
        return take_row(site, signal_row);
    if (!work->object || !open_table(work->object, &work->table))
        return SITE_NO_RULE;
    if (cfi_table_find_fde(&work->table, site->address, &work->fde) == CFI_OK)
        return read_fde(site, work);
    enum site_kind kind = read_without_fde(site, work);
    return cfi_table_find_fde(&work->table, after, &work->fde) == CFI_OK ? SITE_ROOT : kind;
}

/* Threads that race here write the same values. */
static void read_site(struct site *site, struct workspace *work, const struct object_extent *object)
{
    struct site read = {site->address, .object = object ? object->number : 0};
    work->object = object;
    enum site_kind kind = read_rule(&read, work);
    *site = read;
    site->kind = kind;
}

/* The usual way. It calls nothing outside the agent, so it need not block signals; and so it makes
 * no system call, which a filter that the agent has not seen might punish. But it takes a
 * kilobyte of stack, which a coroutine may not have. */
static bool read_in_place(struct site *site)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (!gate_is_closed &&
        !(agent_is_on_stack(sp) && sp - agent_thread.stack_floor > AGENT_PAGE_SIZE))
        return false;
    const struct object_extent *object = objects_find(site->address);
    for (size_t i = 0; object && i < WORKSPACES; i++) {
        if (atomic_exchange(&known->is_workspace_taken[i], true))
            continue;
        uint64_t start_ticks = agent_start_ticks();
        read_site(site, &known->workspaces[i], object);
        known->is_workspace_taken[i] = false;
        agent_discount(start_ticks);
        return true;
    }
    return false;
}

static void read_aside(void *context)
{
    struct site *site = context;
    struct workspace work;
    if (!objects_find(site->address))
        objects_update();
    read_site(site, &work, objects_find(site->address));
}

/* A home that is taken tends to be in a crowd, so the search goes on far from it. */
static struct site *claim(uintptr_t address)
{
    size_t home = sites_home(address) - agent.sites,
           refuge = hash_number(address) >> (64 - SITE_BITS);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        size_t index = probe ? (refuge + probe) % SITE_COUNT : home;
        uintptr_t found = agent.sites[index].address;
        if (!found && atomic_compare_exchange_strong(&agent.sites[index].address, &found, address))
            return &agent.sites[known->used[known->used_count++] = index];
        if (found == address)
            return &agent.sites[index];
    }
    return NULL;
}

const struct site *sites_learn(uintptr_t address, struct site *spare)
{
    struct site *site = address ? claim(address) : NULL;
    if (!site) {
        site = spare;
        site->address = address;
        site->kind = SITE_UNREAD;
    }
    if (!site->kind && !read_in_place(site))
        agent_run_aside(read_aside, site);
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

void sites_forget(uintptr_t start, uintptr_t end)
{
    for (size_t i = 0; i < known->used_count; i++) {
        struct site *site = &agent.sites[known->used[i]];
        if (start <= site->address && site->address < end)
            site->kind = SITE_UNREAD;
    }
}
