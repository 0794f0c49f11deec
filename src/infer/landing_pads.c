#include "infer/landing_pads.h"

#include <dwarf.h>

void landing_sites_read(const struct code *code, const struct fde *fde, landing_site_visitor *visit,
                        void *context)
{
    struct cursor cursor = code_cursor(code, fde->lsda);
    struct cfi_section data = *fde->section;
    data.bytes = cursor.at;
    data.size = cursor_left(&cursor);
    data.link_address = fde->lsda;

    uint64_t pad_base = fde->start;
    uint8_t encoding = cursor_u8(&cursor);
    if (encoding != DW_EH_PE_omit)
        pad_base = cfi_read_pointer(&data, &cursor, encoding, fde->start);
    if (cursor_u8(&cursor) != DW_EH_PE_omit)
        cursor_uleb(&cursor); /* where the table of types ends */
    encoding = cursor_u8(&cursor);
    struct cursor sites = cursor_split(&cursor, cursor_uleb(&cursor));

    for (uint64_t done = fde->start; cursor_left(&sites);) {
        uint64_t start = fde->start + cfi_read_pointer(&data, &sites, encoding, 0);
        uint64_t end = start + cfi_read_pointer(&data, &sites, encoding, 0);
        uint64_t pad = cfi_read_pointer(&data, &sites, encoding, 0);
        cursor_uleb(&sites); /* the action */
        if (sites.failed || start < done || end <= start || end > fde->end)
            return;
        done = end;
        if (pad)
            visit(context, &(struct landing_site){{start, end}, pad_base + pad});
    }
}
