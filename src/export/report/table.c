#include "export/report/table.h"

#include "export/columns.h"

enum {
    GAP = 2,
    MIN_NAME_COLUMNS = 16,
    MAX_ALIGNED_COLUMNS = 72, /* without a width, longer names push their binary aside */
};

struct shape {
    size_t figures[TABLE_MAX_FIGURES], name, binary; /* columns */
    bool shortens, has_color;
};

void table_add(struct table *table, struct table_row row)
{
    const char **strings[] = {&row.guides, &row.name, &row.remark, &row.binary, &row.style};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = string_pool_keep(&table->strings, *strings[i] ?: "");
    vector_push(&table->rows, row);
}

static size_t trimming_columns(const struct table_row *row)
{
    return columns_of(row->guides) + columns_of(row->remark);
}

static struct shape measure(const struct table *table, size_t width)
{
    struct shape shape = {.shortens = width != 0};
    VECTOR_EACH(row, &table->rows) {
        for (size_t i = 0; i < TABLE_MAX_FIGURES; i++)
            shape.figures[i] = MAX(shape.figures[i], columns_of(row->figures[i].text));
        shape.name = MAX(shape.name, trimming_columns(row) + columns_of(row->name));
        shape.binary = MAX(shape.binary, columns_of(row->binary));
    }
    if (!width) {
        shape.name = MIN(shape.name, MAX_ALIGNED_COLUMNS);
        return shape;
    }
    size_t taken = GAP;
    for (size_t i = 0; i < TABLE_MAX_FIGURES; i++)
        taken += shape.figures[i] ? shape.figures[i] + GAP : 0;
    size_t room = width - MIN(taken, width);
    shape.name = MIN(shape.name, room - MIN(shape.binary, room / 4));
    shape.binary = MIN(shape.binary, room - shape.name);
    return shape;
}

static void put(FILE *stream, const struct shape *shape, const char *style, const char *text)
{
    if (shape->has_color && *style && *text)
        fprintf(stream, "%s%s" STYLE_PLAIN, style, text);
    else
        fputs(text, stream);
}

static void write_row(FILE *stream, const struct shape *shape, const struct table_row *row)
{
    for (size_t i = 0; i < TABLE_MAX_FIGURES; i++)
        if (shape->figures[i])
            fprintf(stream, "%*s%s%*s", (int)(shape->figures[i] - columns_of(row->figures[i].text)),
                    "", row->figures[i].text, GAP, "");
    size_t used = trimming_columns(row);
    size_t room = MAX(shape->name - MIN(used, shape->name), MIN_NAME_COLUMNS);
    AUTO_FREE char *name = columns_shorten(row->name, shape->shortens ? room : SIZE_MAX);
    put(stream, shape, STYLE_FAINT, row->guides);
    put(stream, shape, row->style, name);
    put(stream, shape, STYLE_FAINT, row->remark);
    used += columns_of(name);
    /* Deep in a tree, the name takes the binary's place. */
    if (*row->binary && (used <= shape->name || !shape->shortens)) {
        AUTO_FREE char *binary =
            columns_shorten(row->binary, shape->shortens ? shape->binary : SIZE_MAX);
        fprintf(stream, "%*s", (int)(shape->name - MIN(used, shape->name) + GAP), "");
        put(stream, shape, STYLE_FAINT, binary);
    }
}

void table_write(const struct table *table, FILE *stream, size_t width, bool has_color)
{
    struct shape shape = measure(table, width);
    VECTOR_EACH(row, &table->rows) {
        bool is_bold = has_color && row == table->rows.items;
        shape.has_color = has_color && !is_bold;
        fputs(is_bold ? STYLE_BOLD : "", stream);
        if (*row->name || *row->figures[0].text)
            write_row(stream, &shape, row);
        fputs(is_bold ? STYLE_PLAIN "\n" : "\n", stream);
    }
}

void table_deinit(struct table *table)
{
    vector_deinit(&table->rows);
    string_pool_deinit(&table->strings);
}
