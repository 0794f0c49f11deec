#include "target/code_copy.h"

#include "base/clock.h"

void code_copy_deinit(struct code_copy *copy)
{
    VECTOR_EACH(page, &copy->pages)
        free(*page);
    id_map_deinit(&copy->pages);
}

/* The thread may have ended since its capture; or the process's first thread, long before. */
static bool read_page(const struct code_reader *reader, uint64_t address, uint8_t *bytes)
{
    const struct system *system = reader->system;
    size_t size = system->read(system->context, reader->tid, address, bytes, CODE_PAGE_SIZE);
    if (!size && reader->tid != reader->pid)
        size = system->read(system->context, reader->pid, address, bytes, CODE_PAGE_SIZE);
    return size == CODE_PAGE_SIZE;
}

static void refresh(struct code_page *page, const struct code_reader *reader)
{
    if (page->read_ns >= reader->after_ns)
        return;
    uint8_t bytes[CODE_PAGE_SIZE];
    page->is_gone = !read_page(reader, page->address, bytes);
    page->read_ns = MAX(clock_now_ns(), reader->after_ns);
    page->reading_count += !page->is_gone;
    if (page->is_gone || (page->has_bytes && memcmp(page->bytes, bytes, sizeof bytes) == 0))
        return;
    for (size_t at = 0; at < sizeof bytes; at += CODE_LINE_SIZE)
        if (!page->has_bytes || memcmp(page->bytes + at, bytes + at, CODE_LINE_SIZE) != 0)
            page->since_ns[at / CODE_LINE_SIZE] = page->read_ns;
    memcpy(page->bytes, bytes, sizeof bytes);
    page->has_bytes = true;
}

/* NULL if the use has no room for another. */
static struct used_page *use_page(struct code_copy *copy, struct code_use *use, uint64_t address)
{
    for (unsigned i = use->count; i--;)
        if (use->pages[i].page->address == address)
            return &use->pages[i];
    if (use->count == CODE_MOST_PAGES_USED)
        return NULL;
    struct code_page **page = id_map_intern(&copy->pages, address, NULL);
    if (!*page) {
        *page = xcalloc(1, sizeof **page);
        (*page)->address = address;
    }
    use->pages[use->count] = (struct used_page){*page};
    return &use->pages[use->count++];
}

size_t code_copy_read(struct code_copy *copy, const struct code_reader *reader,
                      struct code_use *use, uint64_t address, uint8_t *out, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t at = (address + done) % CODE_PAGE_SIZE;
        struct used_page *used = use_page(copy, use, address + done - at);
        if (!used)
            break;
        refresh(used->page, reader);
        used->lines |= UINT64_C(1) << at / CODE_LINE_SIZE;
        if (!used->page->has_bytes)
            break;
        size_t part = MIN(size - done, CODE_LINE_SIZE - at % CODE_LINE_SIZE);
        memcpy(out + done, used->page->bytes + at, part);
        done += part;
    }
    return done;
}

struct code_age code_use_review(const struct code_use *use, const struct code_reader *reader)
{
    struct code_age age = {0};
    for (const struct used_page *used = use->pages; used < use->pages + use->count; used++) {
        refresh(used->page, reader);
        age.is_gone |= used->page->is_gone && used->page->has_bytes;
        for (uint64_t lines = used->lines; lines; lines &= lines - 1)
            age.since_ns = MAX(age.since_ns, used->page->since_ns[__builtin_ctzll(lines)]);
    }
    return age;
}
