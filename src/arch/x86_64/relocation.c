#include <elf.h>

#include "arch/relocation.h"
#include "arch/x86_64/x86_64.h"
#include "base/macros.h"

/* For instructions with a REX2 prefix; newer than some <elf.h>. */
enum { CODE_4_GOTPCRELX = 43, CODE_4_GOTTPOFF, CODE_4_GOTPC32_TLSDESC };

/* A field is its size. */
static const struct relocation_form forms[] = {
    [R_X86_64_NONE] = {0, TO_NOTHING},
    [R_X86_64_8] = {1, TO_SYMBOL},
    [R_X86_64_16] = {2, TO_SYMBOL},
    [R_X86_64_32] = {4, TO_SYMBOL},
    [R_X86_64_32S] = {4, TO_SYMBOL},
    [R_X86_64_64] = {8, TO_SYMBOL},
    [R_X86_64_PC8] = {1, TO_SYMBOL, FROM_PLACE},
    [R_X86_64_PC16] = {2, TO_SYMBOL, FROM_PLACE},
    [R_X86_64_PC32] = {4, TO_SYMBOL, FROM_PLACE},
    [R_X86_64_PC64] = {8, TO_SYMBOL, FROM_PLACE},
    [R_X86_64_PLT32] = {4, TO_SYMBOL, FROM_PLACE},
    [R_X86_64_PLTOFF64] = {8, TO_SYMBOL, FROM_TABLE, "@PLTOFF"},
    [R_X86_64_GOTOFF64] = {8, TO_SYMBOL, FROM_TABLE, "@GOTOFF"},
    [R_X86_64_GOT32] = {4, TO_SLOT, FROM_TABLE, "@GOT"},
    [R_X86_64_GOT64] = {8, TO_SLOT, FROM_TABLE, "@GOT"},
    [R_X86_64_GOTPLT64] = {8, TO_SLOT, FROM_TABLE, "@GOTPLT"},
    [R_X86_64_GOTPC32] = {4, TO_TABLE, FROM_PLACE},
    [R_X86_64_GOTPC64] = {8, TO_TABLE, FROM_PLACE},
    [R_X86_64_GOTPCREL] = {4, TO_SLOT, FROM_PLACE, "@GOTPCREL"},
    [R_X86_64_GOTPCRELX] = {4, TO_SLOT, FROM_PLACE, "@GOTPCREL"},
    [R_X86_64_REX_GOTPCRELX] = {4, TO_SLOT, FROM_PLACE, "@GOTPCREL"},
    [CODE_4_GOTPCRELX] = {4, TO_SLOT, FROM_PLACE, "@GOTPCREL"},
    [R_X86_64_GOTPCREL64] = {8, TO_SLOT, FROM_PLACE, "@GOTPCREL"},
    [R_X86_64_TLSGD] = {4, TO_SLOT, FROM_PLACE, "@tlsgd"},
    [R_X86_64_TLSLD] = {4, TO_SLOT, FROM_PLACE, "@tlsld"},
    [R_X86_64_GOTTPOFF] = {4, TO_SLOT, FROM_PLACE, "@gottpoff"},
    [CODE_4_GOTTPOFF] = {4, TO_SLOT, FROM_PLACE, "@gottpoff"},
    [R_X86_64_GOTPC32_TLSDESC] = {4, TO_SLOT, FROM_PLACE, "@tlsdesc"},
    [CODE_4_GOTPC32_TLSDESC] = {4, TO_SLOT, FROM_PLACE, "@tlsdesc"},
    [R_X86_64_TLSDESC_CALL] = {0, TO_NOTHING},
    [R_X86_64_DTPMOD64] = {8, TO_NOTHING},
    [R_X86_64_DTPOFF32] = {4, TO_NOTHING, FROM_ZERO, "@dtpoff"},
    [R_X86_64_DTPOFF64] = {8, TO_NOTHING, FROM_ZERO, "@dtpoff"},
    [R_X86_64_TPOFF32] = {4, TO_NOTHING, FROM_ZERO, "@tpoff"},
    [R_X86_64_TPOFF64] = {8, TO_NOTHING, FROM_ZERO, "@tpoff"},
    [R_X86_64_SIZE32] = {4, TO_NOTHING, FROM_ZERO, "@SIZE"},
    [R_X86_64_SIZE64] = {8, TO_NOTHING, FROM_ZERO, "@SIZE"},
};

const char *x86_64_relocate(const struct relocation *relocation)
{
    if (relocation->type >= COUNT_OF(forms))
        return NULL;
    const struct relocation_form *form = &forms[relocation->type];
    if (form->target == TO_UNKNOWN || form->field > relocation->room)
        return NULL;
    uint64_t value = relocation_value(relocation, form);
    for (unsigned i = 0; i < form->field; i++)
        relocation->field[i] = value >> 8 * i;
    return form->modifier ?: "";
}
