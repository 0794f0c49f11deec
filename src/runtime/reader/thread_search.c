#include "runtime/reader/thread_search.h"

#include "base/macros.h"

enum { LOWEST_POINTER = 64 << 10, POINTER_BITS = 56, WORD = ARCH_WORD_SIZE, PIECE_SIZE = 1024 };

static bool may_point_to_heap(const struct glimpse *glimpse, uint64_t word)
{
    return word % WORD == 0 && word >= LOWEST_POINTER && !(word >> POINTER_BITS) &&
           !glimpse_is_on_stack(glimpse, word);
}

static bool search_near(struct thread_search *search, uint64_t clue)
{
    const struct glimpse *glimpse = search->glimpse;
    uint64_t end = MIN(clue + THREAD_SEARCH_REACH, glimpse->stack_end);
    for (uint64_t at = clue - MIN(THREAD_SEARCH_REACH, clue - glimpse->sp); at < end; at += WORD) {
        uint64_t word = peek_u64(glimpse->peek, at);
        bool is_done = may_point_to_heap(glimpse, word) && search->take(search, word, clue);
        glimpse->peek->has_failed = false;
        if (is_done)
            return true;
    }
    return false;
}

void thread_search_run(struct thread_search *search, uint64_t end)
{
    const struct glimpse *glimpse = search->glimpse;
    uint64_t words[PIECE_SIZE / WORD];
    size_t clues = 0;
    end = MIN(end, glimpse->sp + THREAD_SEARCH_DEPTH);
    for (uint64_t at = glimpse->sp; at < end;) {
        size_t count = MIN(PIECE_SIZE - at % PIECE_SIZE, end - at) / WORD;
        if (!count || !peek_bytes(glimpse->peek, at, words, count * WORD))
            break;
        for (size_t i = 0; i < count; i++, at += WORD)
            if (search->is_clue(search, words[i]) &&
                (search_near(search, at) || ++clues == THREAD_SEARCH_CLUES))
                return;
    }
    glimpse->peek->has_failed = false;
}

bool thread_search_returns_to(const struct glimpse *glimpse, uint64_t word,
                              const struct runtime_symbol *functions, size_t count)
{
    uint64_t link_address = (word & glimpse->arch->code_address_mask) - glimpse->load_bias;
    for (size_t i = 0; i < count; i++)
        if (link_address - 1 - functions[i].link_address < functions[i].size)
            return true;
    return false;
}

uint64_t thread_search_register(const struct glimpse *glimpse, uint64_t start, uint64_t end)
{
    uint64_t candidates = glimpse->arch->callee_saved & glimpse->registers->known, found = 0;
    for (int i = 0; i < ARCH_WALKED_REGISTERS; i++) {
        uint64_t value = glimpse->registers->value[i];
        if (candidates >> i & 1 && value >= start && value < end)
            found = value;
    }
    return found;
}
