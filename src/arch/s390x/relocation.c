#include "arch/relocation.h"

#include <elf.h>

#include "arch/s390x/s390x.h"
#include "base/macros.h"

/* For branch prediction; newer than some <elf.h>. */
enum { PC12DBL = 62, PLT12DBL, PC24DBL, PLT24DBL };

/* A field is its number of bits. One that counts halfwords is a branch's, and must fit. */
enum { HALVED = 128, SPLIT = 20 };

static const struct relocation_form forms[] = {
    [R_390_NONE] = {0, TO_NOTHING},
    [R_390_8] = {8, TO_SYMBOL},
    [R_390_12] = {12, TO_SYMBOL},
    [R_390_16] = {16, TO_SYMBOL},
    [R_390_20] = {SPLIT, TO_SYMBOL},
    [R_390_32] = {32, TO_SYMBOL},
    [R_390_64] = {64, TO_SYMBOL},
    [R_390_PC16] = {16, TO_SYMBOL, FROM_PLACE},
    [R_390_PC32] = {32, TO_SYMBOL, FROM_PLACE},
    [R_390_PC64] = {64, TO_SYMBOL, FROM_PLACE},
    [R_390_PLT32] = {32, TO_SYMBOL, FROM_PLACE},
    [R_390_PLT64] = {64, TO_SYMBOL, FROM_PLACE},
    [R_390_PC16DBL] = {16 | HALVED, TO_SYMBOL, FROM_PLACE},
    [R_390_PC32DBL] = {32 | HALVED, TO_SYMBOL, FROM_PLACE},
    [R_390_PLT16DBL] = {16 | HALVED, TO_SYMBOL, FROM_PLACE},
    [R_390_PLT32DBL] = {32 | HALVED, TO_SYMBOL, FROM_PLACE},
    [PC12DBL... PLT24DBL] = {0, TO_NOTHING},
    [R_390_GOT12] = {12, TO_SLOT, FROM_TABLE, "@GOT"},
    [R_390_GOT16] = {16, TO_SLOT, FROM_TABLE, "@GOT"},
    [R_390_GOT20] = {SPLIT, TO_SLOT, FROM_TABLE, "@GOT"},
    [R_390_GOT32] = {32, TO_SLOT, FROM_TABLE, "@GOT"},
    [R_390_GOT64] = {64, TO_SLOT, FROM_TABLE, "@GOT"},
    [R_390_GOTENT] = {32 | HALVED, TO_SLOT, FROM_PLACE, "@GOTENT"},
    [R_390_GOTPLT12] = {12, TO_SLOT, FROM_TABLE, "@GOTPLT"},
    [R_390_GOTPLT16] = {16, TO_SLOT, FROM_TABLE, "@GOTPLT"},
    [R_390_GOTPLT20] = {SPLIT, TO_SLOT, FROM_TABLE, "@GOTPLT"},
    [R_390_GOTPLT32] = {32, TO_SLOT, FROM_TABLE, "@GOTPLT"},
    [R_390_GOTPLT64] = {64, TO_SLOT, FROM_TABLE, "@GOTPLT"},
    [R_390_GOTPLTENT] = {32 | HALVED, TO_SLOT, FROM_PLACE, "@GOTPLT"},
    [R_390_GOTPC] = {64, TO_TABLE, FROM_PLACE},
    [R_390_GOTPCDBL] = {32 | HALVED, TO_TABLE, FROM_PLACE},
    [R_390_GOTOFF16] = {16, TO_SYMBOL, FROM_TABLE, "@GOTOFF"},
    [R_390_GOTOFF32] = {32, TO_SYMBOL, FROM_TABLE, "@GOTOFF"},
    [R_390_GOTOFF64] = {64, TO_SYMBOL, FROM_TABLE, "@GOTOFF"},
    [R_390_PLTOFF16] = {16, TO_SYMBOL, FROM_TABLE, "@PLTOFF"},
    [R_390_PLTOFF32] = {32, TO_SYMBOL, FROM_TABLE, "@PLTOFF"},
    [R_390_PLTOFF64] = {64, TO_SYMBOL, FROM_TABLE, "@PLTOFF"},
    [R_390_TLS_LOAD... R_390_TLS_IE64] = {0, TO_NOTHING},
    [R_390_TLS_IEENT] = {32 | HALVED, TO_SLOT, FROM_PLACE, "@INDNTPOFF"},
    [R_390_TLS_LE32... R_390_TLS_TPOFF] = {0, TO_NOTHING},
    [R_390_TLS_GOTIE20] = {0, TO_NOTHING},
};

const char *s390x_relocate(const struct relocation *relocation)
{
    if (relocation->type >= COUNT_OF(forms))
        return NULL;
    const struct relocation_form *form = &forms[relocation->type];
    unsigned count = form->field & ~HALVED, size = (count + 7) / 8;
    int64_t value = relocation_value(relocation, form);
    if (form->target == TO_UNKNOWN || size > relocation->room ||
        (form->field & HALVED && !relocation_fits(value, count + 1)))
        return NULL;
    if (form->field & HALVED)
        value /= 2;
    if (count == SPLIT) /* the low 12 bits come first */
        value = (value & 0xfff) << 8 | (value >> 12 & 0xff);
    for (unsigned i = 0; i < size; i++) {
        uint8_t *byte = &relocation->field[size - 1 - i];
        uint8_t mask = count - 8 * i < 8 ? 0x0f : 0xff;
        *byte = (*byte & ~mask) | (value >> 8 * i & mask);
    }
    return form->modifier ?: "";
}
