#include "repair/listing.h"

#include <inttypes.h>

#include "base/text.h"

struct listing {
    struct code_file *input;
    const struct function *function;
    enum listing_style style;
};

char *listing_label(const struct code_file *input, uint64_t link_address)
{
    struct object_place place = object_place(&input->layout, link_address);
    return xformat(".Lat_%" PRIx64, place.address);
}

/* Without the symbol's version. A modifier between colons goes first. */
static char *symbol_plus(const char *symbol, int64_t offset, const char *modifier)
{
    int length = strcspn(symbol, "@");
    const char *before = *modifier == ':' ? modifier : "", *after = *before ? "" : modifier;
    return offset ? xformat("%s%.*s%s%+" PRId64, before, length, symbol, after, offset)
                  : xformat("%s%.*s%s", before, length, symbol, after);
}

static char *name_code(struct code_file *input, uint64_t link_address)
{
    const struct symbol *symbol = symbol_table_find(&input->symbols, link_address);
    if (symbol)
        return symbol_plus(symbol->name, link_address - symbol->start, "");
    const char *target = plt_target(&input->plt, &input->symbols, link_address);
    return target ? symbol_plus(target, 0, "@PLT") : NULL;
}

static char *name_operand(void *context, const struct operand *operand)
{
    const struct listing *listing = context;
    struct code_file *input = listing->input;
    struct object_place place = object_place(&input->layout, operand->value);
    const struct range own = {listing->function->start, listing->function->end};
    if (operand->is_relative && range_holds(own, operand->value))
        return listing->style == LISTING_LABELS ? listing_label(input, operand->value)
               : operand->is_branch             ? xformat("0x%" PRIx64, place.address)
                                                : name_code(input, operand->value);
    const struct object_reference *reference = object_reference(&input->layout, operand->field);
    if (reference && *reference->modifier == ':')
        return symbol_plus(reference->symbol, reference->addend, reference->modifier);
    if (reference)
        return symbol_plus(reference->symbol,
                           *reference->modifier ? 0 : operand->value - reference->symbol_address,
                           reference->modifier);
    char *name = operand->is_relative ? name_code(input, operand->value) : NULL;
    return name || !operand->is_branch ? name : xformat("0x%" PRIx64, place.address);
}

char *listing_instruction(struct code_file *input, const struct function *function,
                          uint64_t link_address, enum listing_style style)
{
    struct cursor code = code_cursor(&input->code, link_address);
    struct operand_namer namer = {name_operand, &(struct listing){input, function, style}};
    struct effect effects[INSTRUCTION_MAX_EFFECTS];
    AUTO_FREE char *text = NULL;
    if (code_file_decode(input, link_address, effects).control != CONTROL_INVALID)
        text = input->code.decoder->print(code.at, cursor_left(&code), link_address, &namer);
    return text ? text_printable(text) : xformat(".byte 0x%02x", cursor_u8(&code));
}
