/* A table of the Firefox Profiler: filled row by row, and written as a JSON array for each column.
 * There can be many millions of rows, so they do not go through Jansson. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

#define FIREFOX_NULL INT64_MIN

struct firefox_column {
    const char *key;      /* NULL ends a list of columns */
    const char *constant; /* the JSON of every cell, or NULL; such columns come last */
    bool is_time;         /* cells are nanoseconds, and are written as milliseconds */
};

/* Set the columns, and zero the rest. */
struct firefox_table {
    const struct firefox_column *columns;
    size_t length;
    VECTOR(int64_t) cells;
};

/* Takes a cell for each column that is not constant. */
void firefox_table_add(struct firefox_table *table, const int64_t *cells);

#define FIREFOX_ROW(table, ...) firefox_table_add(table, (const int64_t[]){__VA_ARGS__})

/* Writes the columns and the length into an open object, closes it, and frees the rows. */
void firefox_table_finish(struct firefox_table *table, FILE *stream);
