#include "export/firefox_table.h"

#include <inttypes.h>

#include "base/clock.h"

static size_t width_of(const struct firefox_table *table)
{
    size_t width = 0;
    while (table->columns[width].key && !table->columns[width].constant)
        width++;
    return width;
}

void firefox_table_add(struct firefox_table *table, const int64_t *cells)
{
    for (size_t i = 0, width = width_of(table); i < width; i++)
        vector_push(&table->cells, cells[i]);
    table->length++;
}

static void write_cell(FILE *stream, const struct firefox_column *column, int64_t cell)
{
    if (cell == FIREFOX_NULL)
        fputs("null", stream);
    else if (column->is_time)
        fprintf(stream, "%" PRIu64 ".%06" PRIu64, cell / MILLISECOND, cell % MILLISECOND);
    else
        fprintf(stream, "%" PRId64, cell);
}

void firefox_table_finish(struct firefox_table *table, FILE *stream)
{
    size_t width = width_of(table);
    for (const struct firefox_column *column = table->columns; column->key; column++) {
        fprintf(stream, "\"%s\":[", column->key);
        for (size_t row = 0; row < table->length; row++) {
            if (row)
                fputc(',', stream);
            if (column->constant)
                fputs(column->constant, stream);
            else
                write_cell(stream, column,
                           table->cells.items[row * width + (column - table->columns)]);
        }
        fputs("],\n", stream);
    }
    fprintf(stream, "\"length\":%zu}", table->length);
    vector_deinit(&table->cells);
}
