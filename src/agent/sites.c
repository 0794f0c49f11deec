#include "agent/sites.h"

#include "agent/objects.h"
#include "arch/host_jumps.h"
#include "cfi/program.h"
#include "cfi/table.h"

enum { MOST_PROBES = 64, MOST_PADDING = 64 };

struct site sites[1 << SITE_BITS];

/* The entries in use, so that forgetting need not touch the whole table. */
static uint32_t used[COUNT_OF(sites)];
static _Atomic uint32_t used_count;

static struct cfi_section section_from(const struct object_extent *object, uintptr_t start)
{
    return (struct cfi_section){CFI_EH_FRAME, hook_arch, (const uint8_t *)start,
                                object->end - start, start};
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

static bool is_saved_nearby(const struct rule *rule)
{
    return rule->kind == RULE_LOAD && base_of(rule) && !rule->addend &&
           rule->offset == (int16_t)rule->offset;
}

static enum site_kind take_row(struct site *site, const struct row *row)
{
    struct rule back = row_rule(row, row->return_column), fp = row_rule(row, hook_arch->fp);
    if (back.kind == RULE_UNDEFINED)
        return SITE_ROOT;
    if (!is_saved_nearby(&back) || (fp.kind != RULE_SAME && !is_saved_nearby(&fp)) ||
        (row->cfa.kind != RULE_SUM && !is_saved_nearby(&row->cfa)) || !base_of(&row->cfa))
        return SITE_NO_RULE;
    site->cfa_base = base_of(&row->cfa);
    site->cfa_offset = row->cfa.offset;
    site->fp_base = fp.kind == RULE_SAME ? SITE_BASE_NONE : base_of(&fp);
    site->fp_offset = fp.offset;
    site->return_offset = back.offset;
    if (row->is_signal_frame)
        return base_of(&back) == SITE_BASE_SP ? SITE_SIGNAL : SITE_NO_RULE;
    if (back.base != BASE_CFA || back.offset != -ARCH_WORD_SIZE)
        return SITE_NO_RULE;
    return row->cfa.kind == RULE_SUM ? SITE_PLAIN : SITE_LOADED;
}

static bool starts_with_frame(const struct fde *fde)
{
    struct row row;
    return cfi_fde_row(fde, fde->start, &row) == CFI_OK &&
           (row.cfa.base != hook_arch->sp || row.cfa.offset != ARCH_WORD_SIZE);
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

static enum site_kind read_rule(struct site *site, const struct object_extent *object)
{
    struct cfi_table table;
    struct fde fde;
    struct row row;
    if (!object || !open_table(object, &table))
        return SITE_NO_RULE;
    if (cfi_table_find_fde(&table, site->address, &fde) == CFI_OK) {
        site->function_offset = fde.start - site->address;
        site->part_offset = site->function_offset ?: (int32_t)(find_part(&fde) - fde.start);
        return cfi_fde_row(&fde, site->address, &row) == CFI_OK ? take_row(site, &row)
                                                                : SITE_NO_RULE;
    }
    /* A return to the start of a function follows no call: it is the bottom of a coroutine. */
    return cfi_table_find_fde(&table, site->address + 1, &fde) == CFI_OK ? SITE_ROOT : SITE_NO_RULE;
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

static struct site *claim(uintptr_t address)
{
    size_t first = hash_number(address) >> (64 - SITE_BITS);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        size_t index = (first + probe) % COUNT_OF(sites);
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
