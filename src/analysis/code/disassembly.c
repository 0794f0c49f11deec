#include "analysis/code/disassembly.h"

#include <inttypes.h>

#include "analysis/words/phrase.h"
#include "arch/decoder.h"
#include "base/text.h"
#include "binary/debug/demangle.h"

static const struct decoder *decoder_of(const struct disassembly *disassembly)
{
    return decoder_for(binary_file(disassembly->binary)->arch);
}

static bool has_places(const struct disassembled *instruction, const struct place *places,
                       size_t count)
{
    for (size_t i = 0; i < count && count == instruction->place_count; i++) {
        const struct place *own = &instruction->places[i];
        if (own->line != places[i].line || strcmp(own->function, places[i].function) != 0 ||
            strcmp(own->file, places[i].file) != 0)
            return false;
    }
    return count == instruction->place_count;
}

/* The instruction comes with the places of the one before it. */
static void locate(struct disassembly *disassembly, struct disassembled *instruction)
{
    const struct place *places;
    size_t count = binary_locate(disassembly->binary, instruction->link_address, &places);
    if (has_places(instruction, places, count))
        return;
    struct place *kept = arena_allocate(&disassembly->places, count * sizeof *kept);
    for (size_t i = 0; i < count; i++)
        kept[i] = (struct place){phrase_keep(disassembly->strings, places[i].function),
                                 phrase_keep(disassembly->strings, places[i].file), places[i].line};
    instruction->places = kept;
    instruction->place_count = count;
}

static void decode(struct disassembly *disassembly, struct piece *piece)
{
    const struct decoder *decoder = decoder_of(disassembly);
    struct disassembled item = {0};
    for (uint64_t at = piece->start; at < piece->end; at += item.size) {
        struct instruction instruction;
        struct effect effects[INSTRUCTION_MAX_EFFECTS];
        decoder->decode(piece->bytes + (at - piece->start), piece->end - at, at, &instruction,
                        effects);
        bool has_target =
            instruction_jumps_directly(&instruction) || instruction_calls_directly(&instruction);
        item.link_address = at;
        item.target = has_target ? instruction.target : 0;
        item.size = MIN(instruction.size, piece->end - at);
        item.is_call = instruction.control == CONTROL_CALL;
        locate(disassembly, &item);
        vector_push(&piece->instructions, item);
    }
}

const struct piece *disassembly_piece(struct disassembly *disassembly, uint64_t link_address)
{
    uint64_t start, end;
    if (!binary_function_range(disassembly->binary, link_address, &start, &end) ||
        end - start > DISASSEMBLY_MAX_PIECE_MIB << 20)
        return NULL;
    uint32_t number = map_intern(&disassembly->by_start, start, disassembly->pieces.count);
    if (number == disassembly->pieces.count) {
        struct piece *piece = xmalloc(sizeof *piece);
        *piece = (struct piece){start, end, disassembly_name_address(disassembly, start),
                                xmalloc(end - start)};
        piece->end = start + elf_file_peek(binary_file(disassembly->binary), start, piece->bytes,
                                           end - start);
        decode(disassembly, piece);
        vector_push(&disassembly->pieces, piece);
    }
    const struct piece *piece = disassembly->pieces.items[number];
    return link_address < piece->end ? piece : NULL;
}

static char *name_operand(void *context, const struct operand *operand)
{
    (void)context;
    return operand->is_branch ? xformat("0x%" PRIx64, operand->value) : NULL;
}

const char *disassembly_text(struct disassembly *disassembly, const struct piece *piece,
                             const struct disassembled *instruction)
{
    const uint8_t *bytes = piece->bytes + (instruction->link_address - piece->start);
    AUTO_FREE char *text = decoder_of(disassembly)
                               ->print(bytes, instruction->size, instruction->link_address,
                                       &(struct operand_namer){name_operand});
    for (size_t i = 0, count = text ? 0 : instruction->size; i < count; i++)
        phrase_add(&text, ", ", i ? "0x%02x" : ".byte 0x%02x", bytes[i]);
    return phrase_keep(disassembly->strings, text);
}

const char *disassembly_function_at(struct disassembly *disassembly, uint64_t link_address)
{
    const char *function = namer_function(binary_namer(disassembly->binary), link_address);
    return function ? phrase_keep(disassembly->strings, function) : NULL;
}

const char *disassembly_name_address(struct disassembly *disassembly, uint64_t link_address)
{
    struct namer *namer = binary_namer(disassembly->binary);
    const struct symbol *symbol = namer_symbol(namer, link_address);
    const char *function = namer_function(namer, link_address);
    const char *suffix = symbol ? demangle_clone_suffix(symbol->name) : "";
    uint64_t offset = symbol ? link_address - symbol->start : function ? 0 : link_address;
    function = function ?: text_base_name(binary_file(disassembly->binary)->path);
    AUTO_FREE char *name = offset ? xformat("%s%s+0x%" PRIx64, function, suffix, offset)
                                  : xformat("%s%s", function, suffix);
    return phrase_keep(disassembly->strings, name);
}

void disassembly_deinit(struct disassembly *disassembly)
{
    VECTOR_EACH(piece, &disassembly->pieces) {
        free((*piece)->bytes);
        vector_deinit(&(*piece)->instructions);
        free(*piece);
    }
    vector_deinit(&disassembly->pieces);
    map_deinit(&disassembly->by_start);
    arena_deinit(&disassembly->places);
    binary_destroy(disassembly->binary);
}
