/* Reads tables of lines, as programs/runtimes/line_tables.py prints them, and prints the line of
 * each code unit. */
#include "base/memory.h"
#include "runtime/python/lines.h"

static size_t read_table(void *table, uint64_t address, void *out, size_t size)
{
    memcpy(out, (const uint8_t *)table + address - PEEK_BLOCK_SIZE, size);
    return size;
}

static unsigned long next_number(char **text)
{
    return strtoul(*text, text, 10);
}

int main(void)
{
    static struct peek peek;
    static uint8_t bytes[1 << 20];
    AUTO_FREE char *line = NULL;
    for (size_t room; getline(&line, &room, stdin) > 0;) {
        char *at = line;
        unsigned long minor = next_number(&at), unit_count = next_number(&at);
        struct python_line_table table = {PEEK_BLOCK_SIZE, .first_line = (int32_t)next_number(&at)};
        while (*at == ' ' && table.size < sizeof bytes)
            bytes[table.size++] = next_number(&at);
        for (uint64_t unit = 0; unit < unit_count; unit++) {
            peek_restart(&peek, (struct peek_source){read_table, bytes});
            printf("%u ", minor == 10 ? python_line_by_pairs(&peek, table, unit)
                                      : python_line_by_locations(&peek, table, unit));
        }
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
