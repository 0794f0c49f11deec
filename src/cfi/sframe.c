#include "cfi/sframe.h"

#include <elf.h>

#include "base/macros.h"

enum {
    MAGIC = 0xdee2,
    LAST_VERSION = 3,
    FLAG_SORTED = 1,
    FLAG_RELATIVE_TO_FIELD = 4,
    KNOWN_FLAGS = 7,
    ABI_AARCH64 = 2,
    ABI_X86_64 = 3,
    ABI_S390X = 4,
    TYPE_FLEXIBLE = 1,
    VERSION_1_BLOCK_SIZE = 16, /* it has no field for that, and only the x86-64 PLT repeats */
};

const char *sframe_status_text(enum sframe_status status)
{
    static const char *const texts[] = {
        [SFRAME_OK] = "is sound",
        [SFRAME_END] = "is sound",
        [SFRAME_BAD_MAGIC] = "lacks its magic number",
        [SFRAME_BAD_VERSION] = "has a version other than 1, 2 and 3, which backstay reads",
        [SFRAME_BAD_FLAGS] = "has a flag that backstay does not know",
        [SFRAME_BAD_MACHINE] = "is for another machine than its file",
        [SFRAME_TRUNCATED] = "is truncated",
        [SFRAME_BAD_FUNCTION] = "is corrupt: a function's entry makes no sense",
        [SFRAME_BAD_ROW] = "is corrupt: a row makes no sense",
        [SFRAME_TOO_MANY_ROWS] = "stands for more rows than its file has bytes",
    };
    return texts[status];
}

static size_t entry_size(const struct sframe *sframe)
{
    static const uint8_t sizes[] = {[1] = 17, [2] = 20, [3] = 16};
    return sizes[sframe->version];
}

static struct cursor part(struct cursor whole, uint64_t offset, uint64_t size)
{
    cursor_take(&whole, offset);
    return cursor_split(&whole, size);
}

enum sframe_status sframe_open(struct sframe *sframe, const struct arch *arch, const void *bytes,
                               size_t size, uint64_t link_address, uint64_t most_rows)
{
    static const uint16_t machines[] = {
        [ABI_AARCH64] = EM_AARCH64, [ABI_X86_64] = EM_X86_64, [ABI_S390X] = EM_S390};
    *sframe = (struct sframe){.arch = arch, .link_address = link_address, .rows_left = most_rows};
    struct cursor cursor = cursor_over(bytes, size, arch->big_endian);
    if (cursor_u16(&cursor) != MAGIC)
        return SFRAME_BAD_MAGIC;
    sframe->version = cursor_u8(&cursor);
    if (!sframe->version || sframe->version > LAST_VERSION)
        return cursor.failed ? SFRAME_TRUNCATED : SFRAME_BAD_VERSION;
    sframe->flags = cursor_u8(&cursor);
    sframe->abi = cursor_u8(&cursor);
    sframe->fixed_fp_offset = cursor_signed(&cursor, 1);
    sframe->fixed_return_offset = cursor_signed(&cursor, 1);
    uint8_t auxiliary_size = cursor_u8(&cursor);
    sframe->function_count = cursor_u32(&cursor);
    cursor_u32(&cursor); /* the number of rows */
    uint32_t rows_size = cursor_u32(&cursor);
    uint32_t functions_offset = cursor_u32(&cursor), rows_offset = cursor_u32(&cursor);
    cursor_take(&cursor, auxiliary_size);
    sframe->functions_link_address = link_address + size - cursor_left(&cursor) + functions_offset;
    sframe->functions = part(cursor, functions_offset, sframe->function_count * entry_size(sframe));
    sframe->rows = part(cursor, rows_offset, rows_size);
    if (sframe->functions.failed || sframe->rows.failed)
        return SFRAME_TRUNCATED;
    sframe->rest = cursor;
    sframe->rest.at = MAX(sframe->functions.end, sframe->rows.end);
    sframe->end_link_address = link_address + size;
    if (sframe->flags & ~KNOWN_FLAGS)
        return SFRAME_BAD_FLAGS;
    return sframe->abi < COUNT_OF(machines) && machines[sframe->abi] == arch->elf_machine
               ? SFRAME_OK
               : SFRAME_BAD_MACHINE;
}

enum sframe_status sframe_open_next(struct sframe *sframe)
{
    struct cursor rest = sframe->rest;
    while (cursor_left(&rest) && !*rest.at)
        cursor_u8(&rest); /* padding */
    const uint8_t *start = rest.at;
    size_t size = cursor_left(&rest);
    if (cursor_u16(&rest) != MAGIC)
        return SFRAME_END;
    return sframe_open(sframe, sframe->arch, start, size, sframe->end_link_address - size,
                       sframe->rows_left);
}

/* An assembler always gives a function's start relative to the field, but older ones do not say so.
 * A linker that knows the format sorts the functions, and makes those starts relative to the table.
 */
static bool is_relative_to_field(const struct sframe *sframe)
{
    return (sframe->flags & FLAG_RELATIVE_TO_FIELD) || !(sframe->flags & FLAG_SORTED);
}

enum sframe_status sframe_function_at(struct sframe *sframe, uint32_t index,
                                      struct sframe_function *function)
{
    bool is_split = sframe->version >= 3; /* its attributes are in front of its rows */
    size_t offset = index * entry_size(sframe);
    struct cursor entry = part(sframe->functions, offset, entry_size(sframe)), rows = sframe->rows;
    uint64_t base = is_relative_to_field(sframe) ? sframe->functions_link_address + offset
                                                 : sframe->link_address;
    *function = (struct sframe_function){.sframe = sframe};
    function->start = function->block_start = base + cursor_signed(&entry, is_split ? 8 : 4);
    function->end = function->start + cursor_u32(&entry);
    cursor_take(&rows, cursor_u32(&entry));

    struct cursor *attributes = is_split ? &rows : &entry;
    function->row_count = cursor_unsigned(attributes, is_split ? 2 : 4);
    uint8_t info = cursor_u8(attributes), type = is_split ? cursor_u8(attributes) & 0x1f : 0;
    uint8_t block_size = sframe->version > 1 ? cursor_u8(attributes) : VERSION_1_BLOCK_SIZE;
    unsigned address_size_bits = info & 0xf;
    bool repeats = info >> 4 & 1;
    if (entry.failed || rows.failed)
        return SFRAME_TRUNCATED;
    if (address_size_bits > 2 || type > TYPE_FLEXIBLE || (repeats && !block_size) ||
        function->end < function->start)
        return SFRAME_BAD_FUNCTION;
    function->address_size = 1 << address_size_bits;
    function->block_size = repeats ? block_size : 0;
    function->is_flexible = type == TYPE_FLEXIBLE;
    function->is_signal_frame = is_split && info >> 7;
    function->first_row = function->rows = rows;
    return SFRAME_OK;
}

/* The data words of one row. */
struct words {
    const struct sframe *sframe;
    struct cursor bytes;
    unsigned size;
};

static struct rule at_fixed_offset(int64_t offset)
{
    return offset ? rule_load(BASE_CFA, offset, 0) : (struct rule){.kind = RULE_SAME};
}

static uint8_t register_number(struct words *words, uint64_t number)
{
    if (number >= REGISTER_LIMIT)
        cursor_fail(&words->bytes);
    return number;
}

/* A register that has the same offset in every row takes no word. */
static struct rule read_plain_rule(struct words *words, int8_t fixed_offset)
{
    if (fixed_offset || !cursor_left(&words->bytes))
        return at_fixed_offset(fixed_offset);
    int64_t word = cursor_signed(&words->bytes, words->size);
    if (words->sframe->abi == ABI_S390X && words->sframe->version == 2 && word & 1)
        return rule_sum(register_number(words, word >> 1), 0);
    return at_fixed_offset(word);
}

/* A control word and an offset; or a lone zero, or nothing, for the usual rule. */
static struct rule read_flexible_rule(struct words *words, int8_t fixed_offset)
{
    enum { FROM_REGISTER = 1, LOADS = 2, REGISTER_SHIFT = 3 };
    uint64_t control = cursor_left(&words->bytes) ? cursor_unsigned(&words->bytes, words->size) : 0;
    if (!control)
        return at_fixed_offset(fixed_offset);
    int64_t offset = cursor_signed(&words->bytes, words->size);
    uint8_t base =
        control & FROM_REGISTER ? register_number(words, control >> REGISTER_SHIFT) : BASE_CFA;
    return control & LOADS ? rule_load(base, offset, 0) : rule_sum(base, offset);
}

static bool read_rules(const struct sframe_function *function, uint8_t info, struct words *words,
                       struct row *row)
{
    const struct sframe *sframe = function->sframe;
    const struct arch *arch = sframe->arch;
    row->return_column = arch->entry_row->return_column;
    row->is_signal_frame = function->is_signal_frame;
    row->is_return_signed = sframe->abi == ABI_AARCH64 && info >> 7;
    row->rule_count = 0;
    if (!cursor_left(&words->bytes)) {
        row->cfa = (struct rule){.kind = RULE_UNDEFINED}; /* the outermost frame */
        return row_set_rule(row, row->return_column, row->cfa);
    }
    if (function->is_flexible)
        row->cfa = read_flexible_rule(words, 0);
    else
        row->cfa =
            rule_sum(info & 1 ? arch->sp : arch->fp, cursor_signed(&words->bytes, words->size));
    if (sframe->abi == ABI_S390X) /* which keeps its offsets within a byte */
        row->cfa.offset = row->cfa.offset * ARCH_WORD_SIZE + arch->cfa_above_sp;
    struct rule (*read)(struct words *, int8_t) =
        function->is_flexible ? read_flexible_rule : read_plain_rule;
    row_set_rule(row, row->return_column, read(words, sframe->fixed_return_offset));
    row_set_rule(row, arch->fp, read(words, sframe->fixed_fp_offset));
    return !words->bytes.failed && row->cfa.kind != RULE_SAME && row->cfa.base != BASE_CFA;
}

/* The row may be empty. */
static enum sframe_status read_row(struct sframe_function *function, struct row *row)
{
    struct cursor *rows = &function->rows;
    uint64_t left = function->end - function->block_start;
    uint64_t limit = function->block_size ? MIN(function->block_size, left) : left;
    uint64_t start = cursor_unsigned(rows, function->address_size), end = UINT64_MAX;
    uint8_t info = cursor_u8(rows);
    unsigned word_size = 1 << (info >> 5 & 3), word_count = info >> 1 & 0xf;
    struct words words = {function->sframe, cursor_split(rows, (size_t)word_count * word_size),
                          word_size};
    struct cursor next = *rows;
    if (++function->rows_read < function->row_count)
        end = cursor_unsigned(&next, function->address_size);
    if (next.failed)
        return SFRAME_TRUNCATED;
    row->start = function->block_start + MIN(start, limit);
    row->end = function->block_start + MIN(end, limit);
    return start <= end && word_size <= 4 && read_rules(function, info, &words, row)
               ? SFRAME_OK
               : SFRAME_BAD_ROW;
}

enum sframe_status sframe_next_row(struct sframe_function *function, struct row *row)
{
    for (;;) {
        if (function->rows_read == function->row_count) {
            if (!function->row_count || !function->block_size ||
                function->end - function->block_start <= function->block_size)
                return SFRAME_END;
            function->block_start += function->block_size;
            function->rows = function->first_row;
            function->rows_read = 0;
        }
        if (!function->sframe->rows_left)
            return SFRAME_TOO_MANY_ROWS;
        function->sframe->rows_left--;
        enum sframe_status status = read_row(function, row);
        if (status != SFRAME_OK || row->start < row->end)
            return status;
    }
}
