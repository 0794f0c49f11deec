#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>

int memory_failure_status = EXIT_FAILURE;
void (*memory_failure_hook)(void);

void *memory_check(void *allocated)
{
    if (!allocated) {
        fputs("backstay: out of memory\n", stderr);
        if (memory_failure_hook)
            memory_failure_hook();
        _exit(memory_failure_status);
    }
    return allocated;
}

void *xmalloc(size_t size)
{
    return memory_check(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return memory_check(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *items, size_t count, size_t size)
{
    return memory_check(reallocarray(items, MAX(count, 1), size));
}

void *xmalloc_dense(size_t size)
{
    enum { HUGE_PAGE = 2 * 1024 * 1024 };
    if (size < HUGE_PAGE)
        return xmalloc(size);
    void *block = memory_check(aligned_alloc(HUGE_PAGE, roundup(size, HUGE_PAGE)));
    madvise(block, size - size % HUGE_PAGE, MADV_HUGEPAGE);
    return block;
}

void *xcopy(const void *bytes, size_t size)
{
    return memcpy(xmalloc(size), bytes, size);
}

char *xstrdup(const char *text)
{
    return memory_check(strdup(text));
}

char *xvformat(const char *format, va_list arguments)
{
    char *text;
    return memory_check(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvformat(format, arguments);
    va_end(arguments);
    return text;
}
