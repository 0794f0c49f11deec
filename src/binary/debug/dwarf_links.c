#include "binary/debug/dwarf_links.h"

#include <dwarf.h>

enum { MOST_REFERENCES = 16 };

/* The older form means the same, and has the size of the unit's offsets. */
static bool restate_supplementary(Dwarf_Attribute *attribute)
{
    uint8_t size = attribute->form == DW_FORM_ref_sup4 ? 4 : 8, offset_size = 0;
    dwarf_cu_info(attribute->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
    attribute->form = DW_FORM_GNU_ref_alt;
    return size == offset_size;
}

bool dwarf_links_follow(Dwarf_Die *entry, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_attr(entry, reference, &attribute))
        return false;
    bool is_supplementary =
        attribute.form == DW_FORM_ref_sup4 || attribute.form == DW_FORM_ref_sup8;
    if ((is_supplementary && !restate_supplementary(&attribute)) ||
        !dwarf_formref_die(&attribute, &target))
        return false;
    *entry = target;
    return true;
}

static bool follow_origin(Dwarf_Die *entry)
{
    return dwarf_links_follow(entry, DW_AT_abstract_origin) ||
           dwarf_links_follow(entry, DW_AT_specification);
}

Dwarf_Attribute *dwarf_links_attribute(Dwarf_Die *entry, unsigned name, Dwarf_Attribute *result)
{
    Dwarf_Die origin = *entry;
    for (int i = 0; !dwarf_attr(&origin, name, result); i++)
        if (i == MOST_REFERENCES || !follow_origin(&origin))
            return NULL;
    return result;
}

const char *dwarf_links_text(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_links_attribute(entry, name, &attribute));
}

Dwarf_Die dwarf_links_declaration(Dwarf_Die entry)
{
    for (int i = 0; i < MOST_REFERENCES; i++)
        if (!follow_origin(&entry) && !dwarf_links_follow(&entry, DW_AT_signature))
            break;
    return entry;
}
