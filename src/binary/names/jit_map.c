#include "binary/names/jit_map.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/budget.h"
#include "base/search.h"
#include "base/sort.h"

enum {
    GIGABYTE = 1 << 30,
    LARGEST_MAP = GIGABYTE,
    MOST_ENTRIES = 1 << 22,
    KEPT_LINE_SIZE = 64 << 10, /* a profile would cut a longer name anyway */
    LONGEST_LINE = 64 << 20,
    ENTRY_COST = 160, /* in memory, beside its name */
};

/* Reads a number and the white space around it. */
static bool read_hexadecimal(char **text, uint64_t *number)
{
    char *start = *text + strspn(*text, " \t"), *end;
    *number = strtoull(start, &end, 16);
    *text = end + strspn(end, " \t");
    return isxdigit((uint8_t)*start) && *text != end;
}

static void push_line(struct symbol_table *table, char *line, struct budget *budget)
{
    uint64_t start, size;
    if (!read_hexadecimal(&line, &start) || !read_hexadecimal(&line, &size))
        return;
    size_t length = strlen(line);
    while (length && isspace((uint8_t)line[length - 1]))
        length--;
    if (length && start + size > start && budget_spend(budget, ENTRY_COST + length))
        vector_push(&table->symbols,
                    (struct symbol){start, start + size, arena_text(&table->names, line, length),
                                    SYMBOL_VERBATIM});
}

/* Reads a line into KEPT_LINE_SIZE bytes, or as much as fits. The length of the text would not tell
 * which, since it may have zeros. */
static bool read_part(FILE *stream, char *line, bool *goes_on)
{
    line[KEPT_LINE_SIZE - 1] = '\n';
    bool has_any = fgets(line, KEPT_LINE_SIZE, stream);
    *goes_on = has_any && !line[KEPT_LINE_SIZE - 1] && line[KEPT_LINE_SIZE - 2] != '\n';
    return has_any;
}

static struct error *read_lines(struct symbol_table *table, FILE *stream)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct budget budget = budget_of_process();
    AUTO_FREE char *line = xmalloc(KEPT_LINE_SIZE);
    for (bool goes_on; read_part(stream, line, &goes_on);) {
        push_line(table, line + strspn(line, byte_order_mark), &budget);
        for (size_t length = KEPT_LINE_SIZE; goes_on; length += KEPT_LINE_SIZE) {
            if (length > LONGEST_LINE)
                return error_new("it has a line of more than %d MiB", LONGEST_LINE >> 20);
            read_part(stream, line, &goes_on);
        }
        if (table->symbols.count > MOST_ENTRIES)
            return error_new("it has more than %d functions", MOST_ENTRIES);
        TRY(budget_check(&budget));
    }
    return NULL;
}

/* The code from one edge of an entry to the next edge of any. */
struct piece {
    uint64_t start;
    const char *name;
    size_t skip; /* how many pieces from here on are known to have names */
};

static size_t next_unnamed(struct piece *pieces, size_t index)
{
    while (pieces[index].skip) {
        pieces[index].skip += pieces[index + pieces[index].skip].skip;
        index += pieces[index].skip;
    }
    return index;
}

/* Each entry, from the last to the first, names the pieces that have no name yet. */
static void resolve_overlaps(struct symbol_table *table)
{
    AUTO_VECTOR(struct piece) pieces = {0};
    VECTOR_EACH(entry, &table->symbols) {
        vector_push(&pieces, (struct piece){entry->start});
        vector_push(&pieces, (struct piece){entry->end});
    }
    vector_sort_by(&pieces, start);
    while (pieces.count && table->symbols.count) {
        const struct symbol *entry = &table->symbols.items[--table->symbols.count];
        size_t index = count_at_most(pieces.items, pieces.count, start, entry->start) - 1;
        while (pieces.items[index = next_unnamed(pieces.items, index)].start < entry->end) {
            pieces.items[index].name = entry->name;
            pieces.items[index].skip = 1;
        }
    }
    VECTOR_EACH(piece, &pieces)
        if (piece->name && piece->start < piece[1].start)
            vector_push(&table->symbols, (struct symbol){piece->start, piece[1].start, piece->name,
                                                         SYMBOL_VERBATIM});
}

static struct error *require_trusted(int fd, uid_t owner)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return error_new("it is not a regular file");
    if (status.st_uid != geteuid() && status.st_uid != 0 && status.st_uid != owner)
        return error_new("it belongs to another user");
    if (status.st_size > LARGEST_MAP)
        return error_new("it is larger than %d GB", LARGEST_MAP / GIGABYTE);
    return NULL;
}

struct error *jit_map_read(struct symbol_table *table, const char *path, uid_t owner)
{
    /* Opening a device can have effects. */
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
        return error_new("not using %s: it is not a regular file", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
    if (fd < 0)
        return error_from_errno("not using %s", path);
    AUTO_FCLOSE FILE *stream = memory_check(fdopen(fd, "r"));
    struct error *error = require_trusted(fd, owner) ?: read_lines(table, stream);
    if (error)
        table->symbols.count = 0;
    resolve_overlaps(table);
    return error_wrap(error, "not using %s", path);
}
