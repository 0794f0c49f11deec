/* Allocation that succeeds or ends backstay with a message, and variables that release themselves.
 * Code that may run inside another program (unwind, cfi) does not allocate through this file. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"

/* The exit status for running out of memory; each command has its own for failure. */
extern int memory_failure_status;

/* If set, runs before that exit, on the thread that ran out. It must not allocate. */
extern void (*memory_failure_hook)(void);

/* Returns the result of another library's allocation, unless that is NULL. */
__attribute__((returns_nonnull)) void *memory_check(void *allocated);

/* libiberty exports functions with these names too; the labels keep ours apart. */
__attribute__((returns_nonnull)) void *xmalloc(size_t size) __asm__("memory_malloc");
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size) __asm__("memory_calloc");
__attribute__((returns_nonnull)) char *xstrdup(const char *text) __asm__("memory_strdup");
__attribute__((returns_nonnull)) void *xcopy(const void *bytes, size_t size);
__attribute__((returns_nonnull)) void *xreallocarray(void *items, size_t count, size_t size);

/* For a block that will be filled at once: a large one gets huge pages, which fault far less. */
__attribute__((returns_nonnull)) void *xmalloc_dense(size_t size);

PRINTF_LIKE(1) char *xformat(const char *format, ...);
VPRINTF_LIKE(1) char *xvformat(const char *format, va_list arguments);

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_indirect(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void fclose_indirect(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

#define AUTO_FREE   AUTO(free_indirect)
#define AUTO_CLOSE  AUTO(close_indirect)
#define AUTO_FCLOSE AUTO(fclose_indirect)
