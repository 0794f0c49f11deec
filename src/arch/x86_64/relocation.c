#include <elf.h>

#include "arch/x86_64/x86_64.h"
#include "base/macros.h"

enum target { UNKNOWN, NOTHING, SYMBOL, SLOT, TABLE };
enum origin { ZERO, FROM_PLACE, FROM_TABLE };

/* For instructions with a REX2 prefix; newer than some <elf.h>. */
enum { CODE_4_GOTPCRELX = 43, CODE_4_GOTTPOFF, CODE_4_GOTPC32_TLSDESC };

/* The field gets target + addend - origin. */
static const struct form {
    uint8_t size, target, origin;
    const char *modifier;
} forms[] = {
    [R_X86_64_NONE] = {0, NOTHING},
    [R_X86_64_8] = {1, SYMBOL},
    [R_X86_64_16] = {2, SYMBOL},
    [R_X86_64_32] = {4, SYMBOL},
    [R_X86_64_32S] = {4, SYMBOL},
    [R_X86_64_64] = {8, SYMBOL},
    [R_X86_64_PC8] = {1, SYMBOL, FROM_PLACE},
    [R_X86_64_PC16] = {2, SYMBOL, FROM_PLACE},
    [R_X86_64_PC32] = {4, SYMBOL, FROM_PLACE},
    [R_X86_64_PC64] = {8, SYMBOL, FROM_PLACE},
    [R_X86_64_PLT32] = {4, SYMBOL, FROM_PLACE},
    [R_X86_64_PLTOFF64] = {8, SYMBOL, FROM_TABLE, "@PLTOFF"},
    [R_X86_64_GOTOFF64] = {8, SYMBOL, FROM_TABLE, "@GOTOFF"},
    [R_X86_64_GOT32] = {4, SLOT, FROM_TABLE, "@GOT"},
    [R_X86_64_GOT64] = {8, SLOT, FROM_TABLE, "@GOT"},
    [R_X86_64_GOTPLT64] = {8, SLOT, FROM_TABLE, "@GOTPLT"},
    [R_X86_64_GOTPC32] = {4, TABLE, FROM_PLACE},
    [R_X86_64_GOTPC64] = {8, TABLE, FROM_PLACE},
    [R_X86_64_GOTPCREL] = {4, SLOT, FROM_PLACE, "@GOTPCREL"},
    [R_X86_64_GOTPCRELX] = {4, SLOT, FROM_PLACE, "@GOTPCREL"},
    [R_X86_64_REX_GOTPCRELX] = {4, SLOT, FROM_PLACE, "@GOTPCREL"},
    [CODE_4_GOTPCRELX] = {4, SLOT, FROM_PLACE, "@GOTPCREL"},
    [R_X86_64_GOTPCREL64] = {8, SLOT, FROM_PLACE, "@GOTPCREL"},
    [R_X86_64_TLSGD] = {4, SLOT, FROM_PLACE, "@tlsgd"},
    [R_X86_64_TLSLD] = {4, SLOT, FROM_PLACE, "@tlsld"},
    [R_X86_64_GOTTPOFF] = {4, SLOT, FROM_PLACE, "@gottpoff"},
    [CODE_4_GOTTPOFF] = {4, SLOT, FROM_PLACE, "@gottpoff"},
    [R_X86_64_GOTPC32_TLSDESC] = {4, SLOT, FROM_PLACE, "@tlsdesc"},
    [CODE_4_GOTPC32_TLSDESC] = {4, SLOT, FROM_PLACE, "@tlsdesc"},
    [R_X86_64_TLSDESC_CALL] = {0, NOTHING},
    [R_X86_64_DTPMOD64] = {8, NOTHING},
    [R_X86_64_DTPOFF32] = {4, NOTHING, ZERO, "@dtpoff"},
    [R_X86_64_DTPOFF64] = {8, NOTHING, ZERO, "@dtpoff"},
    [R_X86_64_TPOFF32] = {4, NOTHING, ZERO, "@tpoff"},
    [R_X86_64_TPOFF64] = {8, NOTHING, ZERO, "@tpoff"},
    [R_X86_64_SIZE32] = {4, NOTHING, ZERO, "@SIZE"},
    [R_X86_64_SIZE64] = {8, NOTHING, ZERO, "@SIZE"},
};

const char *x86_64_relocate(const struct relocation *relocation)
{
    if (relocation->type >= COUNT_OF(forms))
        return NULL;
    const struct form *form = &forms[relocation->type];
    if (form->target == UNKNOWN || form->size > relocation->room)
        return NULL;
    const uint64_t targets[] = {
        [SYMBOL] = relocation->symbol, [SLOT] = relocation->slot, [TABLE] = relocation->table};
    const uint64_t origins[] = {[FROM_PLACE] = relocation->place, [FROM_TABLE] = relocation->table};
    uint64_t value = targets[form->target] + relocation->addend - origins[form->origin];
    for (unsigned i = 0; i < form->size; i++)
        relocation->field[i] = value >> 8 * i;
    return form->modifier ?: "";
}
