/* A library to preload into backstay, which makes one thing go wrong as the environment says:
 *
 *   FAIL_ALLOCATION=N   the Nth allocation fails; with 0, their count is printed at the end
 *   SIGNAL_IN_WRITE=N   signal N arrives when a stream that is not a standard one is first flushed
 *   NO_NAMELESS_FILES   O_TMPFILE is refused, as NFS does */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static long failing = -1;
static _Atomic long allocations;

__attribute__((constructor)) static void start(void)
{
    failing = atol(getenv("FAIL_ALLOCATION") ?: "-1");
    allocations = 0;
}

__attribute__((destructor)) static void finish(void)
{
    if (failing == 0)
        fprintf(stderr, "allocations: %ld\n", (long)allocations);
}

static bool fails(void)
{
    if (++allocations != failing)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return fails() ? NULL : __libc_realloc(ptr, size);
}

int fflush(FILE *stream)
{
    int result = fflush_unlocked(stream);
    const char *number = getenv("SIGNAL_IN_WRITE");
    if (number && stream != stdout && stream != stderr)
        raise(atoi(number));
    return result;
}

int open64(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);
    if ((oflag & O_TMPFILE) == O_TMPFILE && getenv("NO_NAMELESS_FILES")) {
        fputs("refused O_TMPFILE\n", stderr);
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, file, oflag, mode);
}

int open(const char *file, int oflag, ...) __attribute__((alias("open64")));
