#include "binary/jit_map.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/search.h"
#include "base/sort.h"

enum { GIGABYTE = 1 << 30, LARGEST_MAP = GIGABYTE };

/* Reads a number and the white space around it. */
static bool read_hexadecimal(char **text, uint64_t *number)
{
    char *start = *text + strspn(*text, " \t"), *end;
    *number = strtoull(start, &end, 16);
    *text = end + strspn(end, " \t");
    return isxdigit((uint8_t)*start) && *text != end;
}

static void push_line(struct symbol_table *table, char *line)
{
    uint64_t start, size;
    if (!read_hexadecimal(&line, &start) || !read_hexadecimal(&line, &size))
        return;
    size_t length = strlen(line);
    while (length && isspace((uint8_t)line[length - 1]))
        length--;
    if (length && start + size > start)
        vector_push(&table->symbols,
                    (struct symbol){start, start + size, arena_text(&table->names, line, length),
                                    SYMBOL_VERBATIM});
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
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
    if (fd < 0)
        return error_from_errno("not using %s", path);
    AUTO_FCLOSE FILE *stream = memory_check(fdopen(fd, "r"));
    TRY(error_wrap(require_trusted(fd, owner), "not using %s", path));
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stream) > 0;)
        push_line(table, line + strspn(line, byte_order_mark));
    resolve_overlaps(table);
    return NULL;
}
