/* Zydis writes Intel's mnemonics with AT&T's operands. This file mends its tokens into what the GNU
 * assembler takes. */
#include "arch/x86_64/text.h"

#include <Zydis/Zydis.h>
#include <string.h>

#include "base/memory.h"

struct printer {
    FILE *stream;
    uint64_t address;
    const struct operand_namer *namer;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static const ZydisDecodedOperand *find_operand(const struct printer *printer, ZydisOperandType type)
{
    for (unsigned i = 0; i < printer->instruction.operand_count_visible; i++)
        if (printer->operands[i].type == type)
            return &printer->operands[i];
    return NULL;
}

static const char *integer_suffix(unsigned bits)
{
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : "q";
}

static const char *x87_suffix(const ZydisDecodedOperand *memory, const char *name)
{
    if (name[1] == 'i')
        return memory->size == 16 ? "s" : memory->size == 32 ? "l" : "ll";
    if (name[1] == 'b' || memory->size < 32 || memory->size > 80)
        return "";
    return memory->size == 32 ? "s" : memory->size == 64 ? "l" : "t";
}

/* What says the size of a memory operand, where no register does. */
static const char *size_suffix(const struct printer *printer, const char *name)
{
    const ZydisDecodedOperand *memory = find_operand(printer, ZYDIS_OPERAND_TYPE_MEMORY);
    if (!memory)
        return "";
    switch (printer->instruction.meta.category) {
    case ZYDIS_CATEGORY_X87_ALU:
        return x87_suffix(memory, name);
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
        return integer_suffix(memory->size);
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_WIDENOP:
        return find_operand(printer, ZYDIS_OPERAND_TYPE_REGISTER) ? ""
                                                                  : integer_suffix(memory->size);
    default:
        break;
    }
    if (strstr(name, "si2s") || printer->instruction.mnemonic == ZYDIS_MNEMONIC_CRC32)
        return integer_suffix(memory->size);
    bool narrows = strstr(name, "vcvt") && (strstr(name, "pd2") || strstr(name, "qq2ps")) &&
                   !strstr(name, "2qq") && !strstr(name, "2uqq") &&
                   printer->operands[0].size == 128;
    return !narrows || memory->size < 128 ? "" : memory->size == 128 ? "x" : "y";
}

/* AT&T swaps fsub with fsubr, and fdiv with fdivr, when the result does not go to the top. */
static bool print_swapped_x87(const struct printer *printer, const char *name)
{
    enum { TO_REGISTER = 0xdc, TO_REGISTER_AND_POP = 0xde, STEM = 4 };
    const ZydisDecodedInstruction *instruction = &printer->instruction;
    if ((strncmp(name, "fsub", STEM) != 0 && strncmp(name, "fdiv", STEM) != 0) ||
        (instruction->opcode != TO_REGISTER && instruction->opcode != TO_REGISTER_AND_POP) ||
        find_operand(printer, ZYDIS_OPERAND_TYPE_MEMORY))
        return false;
    fprintf(printer->stream, "%.*s%s%s", STEM, name, name[STEM] == 'r' ? "" : "r",
            instruction->opcode == TO_REGISTER ? "" : "p");
    return true;
}

static void print_mnemonic(const struct printer *printer)
{
    const ZydisDecodedInstruction *instruction = &printer->instruction;
    const ZydisDecodedOperand *operands = printer->operands;
    ZydisMnemonic mnemonic = instruction->mnemonic;
    const char *name = ZydisMnemonicGetString(mnemonic);
    if (mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX ||
        mnemonic == ZYDIS_MNEMONIC_MOVSXD)
        fprintf(printer->stream, "%.4s%s%s", name, integer_suffix(operands[1].size),
                integer_suffix(operands[0].size));
    else if (instruction->meta.category == ZYDIS_CATEGORY_STRINGOP)
        fprintf(printer->stream, "%.4s%s", name, integer_suffix(instruction->operand_width));
    else if (mnemonic == ZYDIS_MNEMONIC_MOV && instruction->raw.imm[0].size == 64)
        fputs("movabs", printer->stream);
    else if (strchr(name, '_')) /* as in xcrypt_ecb */
        fprintf(printer->stream, "%.*s%s", (int)strcspn(name, "_"), name, strchr(name, '_') + 1);
    else if (!print_swapped_x87(printer, name))
        fprintf(printer->stream, "%s%s", name, size_suffix(printer, name));
}

/* A token that stands for a number in the instruction. */
static void print_number(const struct printer *printer, ZydisTokenType type, const char *text)
{
    const ZydisDecodedInstructionRaw *raw = &printer->instruction.raw;
    const ZydisDecodedOperand *memory = find_operand(printer, ZYDIS_OPERAND_TYPE_MEMORY);
    bool is_displacement = memory && type != ZYDIS_TOKEN_IMMEDIATE;
    struct operand operand = {
        .field = printer->address + (is_displacement ? raw->disp.offset : raw->imm[0].offset),
        .value = is_displacement ? raw->disp.value : raw->imm[0].value.s,
        .is_branch = !is_displacement && raw->imm[0].is_relative,
        .is_relative =
            is_displacement ? memory->mem.base == ZYDIS_REGISTER_RIP : raw->imm[0].is_relative};
    if (operand.is_relative)
        operand.value += printer->address + printer->instruction.length;
    AUTO_FREE char *name = printer->namer->name(printer->namer->context, &operand);
    fprintf(printer->stream, "%s%s", name && *text == '$' ? "$" : "", name ?: text);
}

static void print_token(const struct printer *printer, ZydisTokenType type, const char *text)
{
    switch (type) {
    case ZYDIS_TOKEN_MNEMONIC:
        print_mnemonic(printer);
        break;
    case ZYDIS_TOKEN_ADDRESS_ABS:
    case ZYDIS_TOKEN_DISPLACEMENT:
    case ZYDIS_TOKEN_IMMEDIATE:
        print_number(printer, type, text);
        break;
    case ZYDIS_TOKEN_REGISTER:
        if (strncmp(text, "%st", strlen("%st")) == 0)
            fprintf(printer->stream, "%%st(%s)", text + strlen("%st"));
        else
            fputs(text, printer->stream);
        break;
    default:
        fputs(text, printer->stream);
    }
}

static void print_tokens(const struct printer *printer, ZydisFormatterTokenConst *token)
{
    bool is_indirect = printer->instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
                       !find_operand(printer, ZYDIS_OPERAND_TYPE_IMMEDIATE);
    ZydisTokenType type, previous = ZYDIS_TOKEN_INVALID;
    ZyanConstCharPointer text;
    do {
        ZydisFormatterTokenGetValue(token, &type, &text);
        print_token(printer, type, text);
        if (is_indirect && previous == ZYDIS_TOKEN_MNEMONIC)
            fputc('*', printer->stream);
        previous = type;
    } while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
}

static void set_up(ZydisFormatter *formatter)
{
    static const ZydisFormatterProperty paddings[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                      ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                      ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_IMM_SIGNEDNESS,
                              ZYDIS_SIGNEDNESS_AUTO);
    for (size_t i = 0; i < COUNT_OF(paddings); i++)
        ZydisFormatterSetProperty(formatter, paddings[i], ZYDIS_PADDING_DISABLED);
}

char *x86_text(const uint8_t *bytes, size_t size, uint64_t address,
               const struct operand_namer *namer)
{
    struct printer printer = {.address = address, .namer = namer};
    ZydisDecodedInstruction *instruction = &printer.instruction;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, instruction, printer.operands)))
        return NULL;
    if (instruction->meta.category == ZYDIS_CATEGORY_WIDENOP) /* its second operand is no operand */
        instruction->operand_count_visible = MIN(instruction->operand_count_visible, 1);

    ZydisFormatter formatter;
    set_up(&formatter);
    ZydisFormatterTokenConst *token;
    char room[1024], *text;
    if (!ZYAN_SUCCESS(ZydisFormatterTokenizeInstruction(&formatter, instruction, printer.operands,
                                                        instruction->operand_count_visible, room,
                                                        sizeof room, address, &token, NULL)))
        return NULL;
    printer.stream = memory_check(open_memstream(&text, &size));
    print_tokens(&printer, token);
    fclose(printer.stream);
    return memory_check(text);
}
