/* The tracing agent's own, hidden from the program. Hooks read unwind tables with these: the C
 * library's would change vector registers, and may be patched, or replaced by ones with hooks. */
#include <stddef.h>
#include <stdint.h>

#include "agent/common/visibility.h"

HIDDEN void *memcpy(void *to, const void *from, size_t size);
HIDDEN void *memmove(void *to, const void *from, size_t size);
HIDDEN void *memset(void *to, int byte, size_t size);
HIDDEN int memcmp(const void *one, const void *other, size_t size);
HIDDEN int strncmp(const char *one, const char *other, size_t most);
HIDDEN size_t strnlen(const char *text, size_t most);
HIDDEN size_t strspn(const char *text, const char *accepted);
HIDDEN char *strpbrk(const char *text, const char *sought);

void *memcpy(void *to, const void *from, size_t size)
{
    typedef uint64_t word __attribute__((aligned(1), may_alias));
    size_t at = 0;
    for (; at + sizeof(word) <= size; at += sizeof(word))
        *(word *)((char *)to + at) = *(const word *)((const char *)from + at);
    for (; at < size; at++)
        ((char *)to)[at] = ((const char *)from)[at];
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        size_t at = (uintptr_t)to < (uintptr_t)from ? i : size - 1 - i;
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    for (size_t at = 0; at < size; at++)
        ((uint8_t *)to)[at] = byte;
    return to;
}

int memcmp(const void *one, const void *other, size_t size)
{
    int difference = 0;
    for (size_t at = 0; at < size && !difference; at++)
        difference = ((const uint8_t *)one)[at] - ((const uint8_t *)other)[at];
    return difference;
}

size_t strnlen(const char *text, size_t most)
{
    size_t length = 0;
    while (length < most && text[length])
        length++;
    return length;
}

int strncmp(const char *one, const char *other, size_t most)
{
    size_t length = strnlen(one, most);
    return memcmp(one, other, length + (length < most));
}

static int is_among(char letter, const char *letters)
{
    while (*letters && *letters != letter)
        letters++;
    return *letters;
}

size_t strspn(const char *text, const char *accepted)
{
    size_t length = 0;
    while (is_among(text[length], accepted))
        length++;
    return length;
}

char *strpbrk(const char *text, const char *sought)
{
    while (*text && !is_among(*text, sought))
        text++;
    return *text ? (char *)text : NULL;
}
