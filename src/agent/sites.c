#include "agent/sites.h"

#include "agent/objects.h"
#include "arch/host_jumps.h"
#include "base/hash.h"
#include "cfi/program.h"
#include "cfi/table.h"
#include "unwind/nearby_code.h"

enum { MOST_PROBES = 64, MOST_PADDING = 64, MOST_ENTRY_ROOM = 256 };

struct site sites[1 << SITE_BITS];

/* The entries in use, so that forgetting need not touch the whole table. */
static uint32_t used[COUNT_OF(sites)];
static _Atomic uint32_t used_count;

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

static bool starts_with_frame(const struct fde *fde)
{
    struct row row;
    const struct rule *fresh = &hook_arch->entry_row->cfa;
    return cfi_fde_row(fde, fde->start, &row) == CFI_OK &&
           (row.cfa.base != fresh->base || row.cfa.offset != fresh->offset);
}

/* The FDE of a cold part follows its function's. So does that of the next function, but its code
 * follows too, starts without a frame, and is not branched to. */
static uintptr_t find_part(const struct fde *fde)
{
    struct fde next;
    size_t offset = fde->offset;
    do
        if (cfi_next_fde(fde->section, &offset, &next) != CFI_OK)
            return fde->start;
    while (next.offset == fde->offset);
    bool is_part = next.start - fde->end >= MOST_PADDING || starts_with_frame(&next) ||
                   host_branches_to(fde->start, fde->end, next.start);
    return is_part ? next.start : fde->start;
}

static struct nearby_code code_near(uintptr_t address)
{
    return agent_is_readable(address) ? nearby_code_in_page(hook_arch, address)
                                      : (struct nearby_code){hook_arch, (const uint8_t *)address};
}

static enum site_kind read_fde(struct site *site, const struct fde *fde)
{
    struct row row;
    site->function_offset = fde->start - site->address;
    site->part_offset = site->function_offset ?: (int32_t)(find_part(fde) - fde->start);
    return cfi_fde_row(fde, site->address, &row) == CFI_OK ? take_row(site, &row) : SITE_NO_RULE;
}

/* On some machines, the room for patching a function's entry comes before its FDE. */
static enum site_kind read_without_fde(struct site *site, const struct cfi_table *table)
{
    const struct row *stub = nearby_code_stub_row(code_near(site->address));
    size_t next = cfi_table_after(table, site->address);
    uintptr_t distance = next < table->count ? cfi_table_start(table, next) - site->address : 0;
    site->part_offset = distance <= MOST_ENTRY_ROOM && !HOST_CALL_PUSHES ? distance : 0;
    return stub ? take_row(site, stub) : SITE_NO_RULE;
}

/* A site is one byte before its return address. If no call precedes that, it is the stub that ends
 * a signal handler, or the start of the function at the bottom of a coroutine. */
static enum site_kind read_rule(struct site *site, const struct object_extent *object)
{
    struct cfi_table table;
    struct fde fde;
    uintptr_t after = site->address + 1;
    const struct row *signal_row = nearby_code_signal_row(code_near(after));
    if (signal_row)
        return take_row(site, signal_row);
    if (!object || !open_table(object, &table))
        return SITE_NO_RULE;
    if (cfi_table_find_fde(&table, site->address, &fde) == CFI_OK)
        return read_fde(site, &fde);
    enum site_kind kind = read_without_fde(site, &table);
    return cfi_table_find_fde(&table, after, &fde) == CFI_OK ? SITE_ROOT : kind;
}

/* Threads that race here write the same values. */
static void read_site(void *context)
{
    struct site *site = context;
    if (!objects_find(site->address))
        objects_update();
    const struct object_extent *object = objects_find(site->address);
    struct site read = {site->address, .object = object ? object->number : 0};
    enum site_kind kind = read_rule(&read, object);
    *site = read;
    site->kind = kind;
}

/* A home that is taken tends to be in a crowd, so the search goes on far from it. */
static struct site *claim(uintptr_t address)
{
    size_t home = sites_home(address) - sites, refuge = hash_number(address) >> (64 - SITE_BITS);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        size_t index = probe ? (refuge + probe) % COUNT_OF(sites) : home;
        uintptr_t found = sites[index].address;
        if (!found && atomic_compare_exchange_strong(&sites[index].address, &found, address))
            return &sites[used[used_count++] = index];
        if (found == address)
            return &sites[index];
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
    if (!site->kind)
        agent_run_aside(read_site, site);
    return site;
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
    for (size_t i = 0; i < used_count; i++)
        if (start <= sites[used[i]].address && sites[used[i]].address < end)
            sites[used[i]].kind = SITE_UNREAD;
}
