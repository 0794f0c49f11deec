/* Preloaded, fails some allocations: those from number $FAIL_FIRST on, $FAIL_COUNT in all. If
 * $FAIL_IN is "recorder", it counts backstay's calls of malloc's family and mmap; or else the calls
 * of mmap by an agent in each program. It makes a file named `failed` if it fails any. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static bool is_due(bool is_in_recorder)
{
    static atomic_ulong calls;
    const char *victim = getenv("FAIL_IN");
    const char *first = getenv("FAIL_FIRST"), *count = getenv("FAIL_COUNT");
    if (!victim || !first || !count || is_in_recorder != (strcmp(victim, "recorder") == 0) ||
        is_in_recorder != (strcmp(program_invocation_short_name, "backstay") == 0) ||
        calls++ - atol(first) >= (unsigned long)atol(count))
        return false;
    mknod("failed", S_IFREG | 0666, 0);
    errno = ENOMEM;
    return true;
}

static bool is_agent(void *code)
{
    struct dl_find_object found;
    return _dl_find_object(code, &found) == 0 && strstr(found.dlfo_link_map->l_name, "libbackstay");
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
void *malloc(size_t size)
{
    return is_due(true) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return is_due(true) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return is_due(true) ? NULL : __libc_realloc(block, size);
}

void *mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    if (is_due(true) || (is_agent(__builtin_return_address(0)) && is_due(false)))
        return MAP_FAILED;
    return (void *)syscall(SYS_mmap, address, size, access, flags, fd, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

__typeof__(mmap) mmap64 __attribute__((alias("mmap")));
