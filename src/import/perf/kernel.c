#include "import/perf/kernel.h"

#include <elf.h>

enum { NAMELESS_ADDRESS = 16 };

void perf_kernel_running_id(char text[PERF_BUILD_ID_TEXT_SIZE])
{
    uint8_t bytes[4096];
    AUTO_FCLOSE FILE *file = fopen("/sys/kernel/notes", "re");
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    *text = '\0';
    for (struct cursor notes = cursor_over(bytes, size, HOST_IS_BIG_ENDIAN); cursor_left(&notes);) {
        uint64_t name_size = cursor_u32(&notes), id_size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        struct cursor name = cursor_split(&notes, roundup(name_size, 4));
        const uint8_t *id = cursor_take(&notes, roundup(id_size, 4));
        if (id && type == NT_GNU_BUILD_ID && strcmp(cursor_string(&name), ELF_NOTE_GNU) == 0)
            perf_build_id_text(id, id_size, text);
    }
}

/* 0 if the list lacks the symbol, or hides addresses. */
static uint64_t find_symbol(const char *list, const char *name)
{
    AUTO_FCLOSE FILE *stream = fopen(list, "re");
    AUTO_FREE char *line = NULL;
    AUTO_FREE char *ending = xformat(" %s\n", name);
    for (size_t capacity = 0; stream && getline(&line, &capacity, stream) > 0;)
        if (strstr(line, ending))
            return strtoull(line, NULL, 16);
    return 0;
}

/* perf names the mapping after a symbol, as in "[kernel.kallsyms]_text", and gives that symbol's
 * address as its offset; or 0 if it was hidden. */
void perf_kernel_try(struct perf_kernel *kernel, char *list, const struct mapping *text,
                     bool is_this_boot)
{
    const char *bracket = strchr(text->path, ']');
    uint64_t recorded = text->file_offset;
    uint64_t listed = kernel->list || !bracket ? 0 : find_symbol(list, bracket + 1);
    if (listed && is_this_boot && (!recorded || recorded == listed))
        *kernel = (struct perf_kernel){list, 0, UINT64_MAX};
    else if (listed && recorded)
        *kernel = (struct perf_kernel){list, text->start, text->end, listed - recorded};
    else
        free(list);
}

uint64_t perf_kernel_address(const struct perf_kernel *kernel, uint64_t recorded)
{
    if (!kernel->list)
        return recorded;
    return recorded >= kernel->start && recorded < kernel->end ? recorded + kernel->shift
                                                               : NAMELESS_ADDRESS;
}
