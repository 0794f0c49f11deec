#include "runtime/reader/frame_text.h"

#include "base/hash.h"
#include "base/macros.h"

enum { LONGEST_WORD = 64 };

void frame_text_add(char text[RUNTIME_TEXT_SIZE], const char *piece)
{
    size_t used = strlen(text), size = strnlen(piece, RUNTIME_TEXT_SIZE - 1 - used);
    memcpy(text + used, piece, size);
    text[used + size] = '\0';
}

void frame_text_add_remote(char text[RUNTIME_TEXT_SIZE], struct peek *peek,
                           struct remote_text piece)
{
    size_t used = strlen(text), size = MIN(piece.size, RUNTIME_TEXT_SIZE - 1 - used);
    peek_bytes(peek, piece.address, text + used, size);
    text[used + size] = '\0';
}

void frame_text_add_base_name(char text[RUNTIME_TEXT_SIZE], const char *path)
{
    const char *slash = strrchr(path, '/');
    frame_text_add(text, slash ? slash + 1 : path);
}

bool remote_text_equals(struct peek *peek, struct remote_text text, const char *word)
{
    char bytes[LONGEST_WORD];
    return text.size == strlen(word) && text.size <= sizeof bytes &&
           peek_bytes(peek, text.address, bytes, text.size) && memcmp(bytes, word, text.size) == 0;
}

uint64_t remote_text_hash(struct peek *peek, struct remote_text text)
{
    uint64_t words[LONGEST_WORD / sizeof(uint64_t)] = {0}, hash = text.size;
    size_t size = MIN(text.size, sizeof words);
    peek_bytes(peek, text.address + text.size - size, words, size);
    for (size_t i = 0; i * sizeof *words < size; i++)
        hash = hash_mix(hash, words[i]);
    return hash;
}
