/* A table for a terminal: figures, then a name that gives way when room is short, then a place. */
#pragma once

#include <stdbool.h>

#include "analysis/words/figures.h"
#include "base/string_pool.h"

#define STYLE_PLAIN   "\033[0m"
#define STYLE_BOLD    "\033[1m"
#define STYLE_FAINT   "\033[2m"
#define STYLE_WARNING "\033[33m"
#define STYLE_HOT     "\033[31m"
#define STYLE_GOOD    "\033[32m"

enum { TABLE_MAX_FIGURES = 5 };

/* Its strings are printable; NULL is empty. */
struct table_row {
    struct figure figures[TABLE_MAX_FIGURES];
    const char *guides; /* the lines of a tree, before the name */
    const char *name;
    const char *remark; /* after the name */
    const char *binary; /* or another place, such as a call site */
    const char *style;  /* of the name */
};

/* The first row is the heading. A zeroed table is empty. */
struct table {
    VECTOR(struct table_row) rows;
    struct string_pool strings;
};

/* Copies the row's strings. */
void table_add(struct table *table, struct table_row row);

/* A width of 0 shortens nothing. */
void table_write(const struct table *table, FILE *stream, size_t width, bool has_color);

void table_deinit(struct table *table);
