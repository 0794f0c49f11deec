/* Follows the references between entries. libdw's own functions for that look for an entry of a
 * DWARF 5 supplementary file in the file that refers to it, and so find another or none. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Replaces the entry with the one that its attribute refers to. False if there is none. */
bool dwarf_links_follow(Dwarf_Die *entry, unsigned reference);

/* As dwarf_attr_integrate: the attribute of the entry, or of those that it is an instance of. */
Dwarf_Attribute *dwarf_links_attribute(Dwarf_Die *entry, unsigned name, Dwarf_Attribute *result);

/* Such an attribute as text, or NULL. */
const char *dwarf_links_text(Dwarf_Die *entry, unsigned name);

/* The entry at the end of those references, which lies in the scopes of the source. */
Dwarf_Die dwarf_links_declaration(Dwarf_Die entry);
