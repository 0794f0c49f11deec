#include "runtime/python/lines.h"

static uint32_t valid_line(int64_t line)
{
    return line > 0 && line <= INT32_MAX ? line : 0;
}

/* A pair has the size of a run of code in bytes, and the step to its line. */
uint32_t python_line_by_pairs(struct peek *peek, struct python_line_table table, uint64_t unit)
{
    enum { NO_LINE = -128 };
    int64_t line = table.first_line;
    for (uint64_t at = 0, end = 0; at + 1 < table.size && !peek->has_failed; at += 2) {
        int8_t pair[2];
        peek_bytes(peek, table.address + at, pair, sizeof pair);
        end += (uint8_t)pair[0];
        line += pair[1] == NO_LINE ? 0 : pair[1];
        if (unit < (end + 1) / 2)
            return pair[1] == NO_LINE ? 0 : valid_line(line);
    }
    return 0;
}

/* An entry's first byte, and no other, has its top bit set. Four bits of its form follow, and three
 * of one less than the number of its units. The forms below these stay on the line. */
enum { STARTS_ENTRY = 0x80 };
enum { FORM_ONE_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG = 14, FORM_NO_LOCATION = 15 };

/* Six bits to a byte, the lowest first; and of the whole, the lowest is the sign. */
static int64_t read_signed(struct peek *peek, uint64_t address)
{
    enum { BITS = 6, GOES_ON = 1 << BITS };
    int64_t number = 0;
    uint8_t byte = GOES_ON;
    for (unsigned shift = 0; (byte & GOES_ON) && shift < 32; shift += BITS) {
        byte = peek_u8(peek, address++);
        number |= (int64_t)(byte % GOES_ON) << shift;
    }
    return number % 2 ? -(number / 2) : number / 2;
}

uint32_t python_line_by_locations(struct peek *peek, struct python_line_table table, uint64_t unit)
{
    int64_t line = table.first_line;
    for (uint64_t at = 0, end = 0; at < table.size && !peek->has_failed; at++) {
        uint8_t head = peek_u8(peek, table.address + at);
        if (!(head & STARTS_ENTRY))
            continue;
        unsigned form = head >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_signed(peek, table.address + at + 1);
        else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
            line += form - FORM_ONE_LINE;
        end += (head & 7) + 1;
        if (unit < end)
            return form == FORM_NO_LOCATION ? 0 : valid_line(line);
    }
    return 0;
}
