#include "arch/relocation.h"

#include <elf.h>

#include "arch/aarch64/aarch64.h"
#include "base/cursor.h"
#include "base/macros.h"

enum { PLT32 = 314, GOTPCREL32, PAGE_BITS = 12 }; /* the two are newer than some <elf.h> */

enum field {
    NONE,
    DATA16,
    DATA32,
    DATA64,
    BRANCH26,
    BRANCH19,
    BRANCH14,
    LITERAL,
    ADR,
    ADRP,
    LOW8,
    LOW16,
    LOW32,
    LOW64,
    LOW128,
    SLOT15,
    MOVE0,
    MOVE1,
    MOVE2,
    MOVE3,
};

/* Of the value, `count` bits from bit `skip` go to bit `at` of `size` bytes. */
static const struct place {
    uint8_t size, skip, count, at;
    bool must_fit;
} places[] = {
    [DATA16] = {2, 0, 16},
    [DATA32] = {4, 0, 32},
    [DATA64] = {8, 0, 64},
    [BRANCH26] = {4, 2, 26, 0, true},
    [BRANCH19] = {4, 2, 19, 5, true},
    [BRANCH14] = {4, 2, 14, 5, true},
    [LITERAL] = {4, 2, 19, 5},
    [ADR] = {4, 2, 19, 5},
    [ADRP] = {4, 2, 19, 5},
    [LOW8] = {4, 0, 12, 10},
    [LOW16] = {4, 1, 11, 10},
    [LOW32] = {4, 2, 10, 10},
    [LOW64] = {4, 3, 9, 10},
    [LOW128] = {4, 4, 8, 10},
    [SLOT15] = {4, 3, 12, 10},
    [MOVE0] = {4, 0, 16, 5},
    [MOVE1] = {4, 16, 16, 5},
    [MOVE2] = {4, 32, 16, 5},
    [MOVE3] = {4, 48, 16, 5},
};

static const struct type {
    uint16_t number;
    struct relocation_form form;
} types[] = {
    {R_AARCH64_NONE, {NONE, TO_NOTHING}},
    {R_AARCH64_ABS16, {DATA16, TO_SYMBOL}},
    {R_AARCH64_ABS32, {DATA32, TO_SYMBOL}},
    {R_AARCH64_ABS64, {DATA64, TO_SYMBOL}},
    {R_AARCH64_PREL16, {DATA16, TO_SYMBOL, FROM_PLACE}},
    {R_AARCH64_PREL32, {DATA32, TO_SYMBOL, FROM_PLACE}},
    {R_AARCH64_PREL64, {DATA64, TO_SYMBOL, FROM_PLACE}},
    {PLT32, {DATA32, TO_SYMBOL, FROM_PLACE}},
    {GOTPCREL32, {DATA32, TO_SLOT, FROM_PLACE}},
    {R_AARCH64_CALL26, {BRANCH26, TO_SYMBOL, FROM_PLACE}},
    {R_AARCH64_JUMP26, {BRANCH26, TO_SYMBOL, FROM_PLACE}},
    {R_AARCH64_CONDBR19, {BRANCH19, TO_SYMBOL, FROM_PLACE}},
    {R_AARCH64_TSTBR14, {BRANCH14, TO_SYMBOL, FROM_PLACE}},
    {R_AARCH64_LD_PREL_LO19, {LITERAL, TO_SYMBOL, FROM_PLACE}},
    {R_AARCH64_ADR_PREL_LO21, {ADR, TO_SYMBOL, FROM_PLACE}},
    {R_AARCH64_ADR_PREL_PG_HI21, {ADRP, TO_SYMBOL, FROM_ZERO, ":pg_hi21:"}},
    {R_AARCH64_ADR_PREL_PG_HI21_NC, {ADRP, TO_SYMBOL, FROM_ZERO, ":pg_hi21_nc:"}},
    {R_AARCH64_ADD_ABS_LO12_NC, {LOW8, TO_SYMBOL, FROM_ZERO, ":lo12:"}},
    {R_AARCH64_LDST8_ABS_LO12_NC, {LOW8, TO_SYMBOL, FROM_ZERO, ":lo12:"}},
    {R_AARCH64_LDST16_ABS_LO12_NC, {LOW16, TO_SYMBOL, FROM_ZERO, ":lo12:"}},
    {R_AARCH64_LDST32_ABS_LO12_NC, {LOW32, TO_SYMBOL, FROM_ZERO, ":lo12:"}},
    {R_AARCH64_LDST64_ABS_LO12_NC, {LOW64, TO_SYMBOL, FROM_ZERO, ":lo12:"}},
    {R_AARCH64_LDST128_ABS_LO12_NC, {LOW128, TO_SYMBOL, FROM_ZERO, ":lo12:"}},
    {R_AARCH64_MOVW_UABS_G0, {MOVE0, TO_SYMBOL}},
    {R_AARCH64_MOVW_UABS_G0_NC, {MOVE0, TO_SYMBOL}},
    {R_AARCH64_MOVW_UABS_G1, {MOVE1, TO_SYMBOL}},
    {R_AARCH64_MOVW_UABS_G1_NC, {MOVE1, TO_SYMBOL}},
    {R_AARCH64_MOVW_UABS_G2, {MOVE2, TO_SYMBOL}},
    {R_AARCH64_MOVW_UABS_G2_NC, {MOVE2, TO_SYMBOL}},
    {R_AARCH64_MOVW_UABS_G3, {MOVE3, TO_SYMBOL}},
    {R_AARCH64_GOT_LD_PREL19, {LITERAL, TO_SLOT, FROM_PLACE, ":got:"}},
    {R_AARCH64_ADR_GOT_PAGE, {ADRP, TO_SLOT, FROM_ZERO, ":got:"}},
    {R_AARCH64_LD64_GOT_LO12_NC, {LOW64, TO_SLOT, FROM_ZERO, ":got_lo12:"}},
    {R_AARCH64_LD64_GOTPAGE_LO15, {SLOT15, TO_SLOT, FROM_TABLE, ":gotpage_lo15:"}},
    {R_AARCH64_TLSGD_ADR_PAGE21, {ADRP, TO_SLOT, FROM_ZERO, ":tlsgd:"}},
    {R_AARCH64_TLSGD_ADD_LO12_NC, {LOW8, TO_SLOT, FROM_ZERO, ":tlsgd_lo12:"}},
    {R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21, {ADRP, TO_SLOT, FROM_ZERO, ":gottprel:"}},
    {R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC, {LOW64, TO_SLOT, FROM_ZERO, ":gottprel_lo12:"}},
    {R_AARCH64_TLSDESC_ADR_PAGE21, {ADRP, TO_SLOT, FROM_ZERO, ":tlsdesc:"}},
    {R_AARCH64_TLSDESC_LD64_LO12, {LOW64, TO_SLOT, FROM_ZERO, ":tlsdesc_lo12:"}},
    {R_AARCH64_TLSDESC_ADD_LO12, {LOW8, TO_SLOT, FROM_ZERO, ":tlsdesc_lo12:"}},
};

static void insert(uint8_t *field, const struct place *place, uint64_t value)
{
    struct cursor old = cursor_over(field, place->size, false);
    uint64_t mask = UINT64_MAX >> (64 - place->count) << place->at;
    uint64_t bits = cursor_unsigned(&old, place->size) & ~mask;
    bits |= value >> place->skip << place->at & mask;
    for (unsigned i = 0; i < place->size; i++)
        field[i] = bits >> 8 * i;
}

static const char *apply(const struct relocation *relocation, const struct relocation_form *form)
{
    const struct place *place = &places[form->field];
    uint64_t value = relocation_value(relocation, form);
    if (form->field == ADRP)
        value = (value >> PAGE_BITS) - (relocation->place >> PAGE_BITS);
    if (place->size > relocation->room ||
        (place->must_fit && !relocation_fits(value, place->skip + place->count)))
        return NULL;
    if (place->size)
        insert(relocation->field, place, value);
    if (form->field == ADR || form->field == ADRP)
        insert(relocation->field, &(struct place){4, 0, 2, 29}, value);
    return form->modifier ?: "";
}

const char *aarch64_relocate(const struct relocation *relocation)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].number == relocation->type)
            return apply(relocation, &types[i].form);
    bool is_thread_local = (relocation->type >= R_AARCH64_TLSGD_ADR_PREL21 &&
                            relocation->type <= R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC) ||
                           relocation->type == R_AARCH64_TLS_DTPREL;
    return is_thread_local ? "" : NULL;
}
