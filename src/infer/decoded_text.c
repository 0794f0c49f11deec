#include "infer/decoded_text.h"

#include <sys/mman.h>

#include "base/macros.h"

/* A byte of code takes about 13 here. Only the pages that are used cost anything. */
enum { MOST_CODE = 4 << 20, WORDS_PER_BYTE = 2, WORDS_AT_A_TIME = 1024 };
enum { HUGE_PAGE = 2 << 20, LEAST_FOR_HUGE_PAGES = 256 << 10 };

enum {
    LARGEST_RECORD = (sizeof(struct decoded) + INSTRUCTION_MAX_EFFECTS * sizeof(struct effect)) /
                     sizeof(uint64_t)
};

static size_t mapped_size(uint64_t code_size)
{
    size_t size = code_size * (WORDS_PER_BYTE * sizeof(uint64_t) + sizeof(uint32_t));
    return (size / HUGE_PAGE + 1) * HUGE_PAGE;
}

/* Without memory, the instructions are just decoded again. */
void decoded_text_init(struct decoded_text *text, struct range range)
{
    uint64_t size = MIN(range.end - range.start, MOST_CODE);
    uint64_t *words =
        mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *text = (struct decoded_text){0};
    if (words == MAP_FAILED)
        return;
    if (size >= LEAST_FOR_HUGE_PAGES) /* faults on small ones would cost much of what this saves */
        madvise(words, mapped_size(size), MADV_HUGEPAGE);
    size_t capacity = size * WORDS_PER_BYTE;
    *text = (struct decoded_text){range.start, size,     (uint32_t *)(words + capacity),
                                  words,       capacity, 1};
}

void decoded_text_deinit(struct decoded_text *text)
{
    if (text->words)
        munmap(text->words, mapped_size(text->size));
}

struct decoded *decoded_writer_begin(struct decoded_writer *writer, uint64_t address)
{
    struct decoded_text *text = writer->text;
    if (address - text->start >= text->size)
        return NULL;
    if (writer->next + LARGEST_RECORD > writer->end) {
        writer->next = atomic_fetch_add(&text->used, WORDS_AT_A_TIME);
        writer->end = writer->next + WORDS_AT_A_TIME;
    }
    return writer->end <= text->capacity ? (struct decoded *)&text->words[writer->next] : NULL;
}
