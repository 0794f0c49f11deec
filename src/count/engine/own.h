/* What the engine has in the place of the C library, whose functions would use the program's
 * thread-local storage and vector registers. own.c also defines what base/vector.h and base/map.h
 * allocate with. */
#pragma once

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "arch/translator.h"
#include "base/vector.h"

/* Takes up to six arguments of any type. */
#define OWN_CALL(name, ...) machine_own_call(SYS_##name, OWN_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0))
#define OWN_SIX(a, b, c, d, e, f, ...)                                                             \
    ((const uint64_t[6]){(uint64_t)(a), (uint64_t)(b), (uint64_t)(c), (uint64_t)(d),               \
                         (uint64_t)(e), (uint64_t)(f)})

static inline bool own_is_error(long result)
{
    return (unsigned long)result > -4096UL;
}

static inline uint64_t page_floor(uint64_t address)
{
    return address & -(uint64_t)MACHINE_PAGE;
}

static inline uint64_t page_ceiling(uint64_t address)
{
    return page_floor(address + MACHINE_PAGE - 1);
}

/* A zeroed one is free. */
struct lock {
    _Atomic uint32_t state;
};

void lock_take(struct lock *lock);
void lock_release(struct lock *lock);

/* Taken by the allocator, after any other. */
extern struct lock own_heap_lock;

/* Called if there is no memory. It must not return. */
extern void (*own_out_of_memory)(void);

/* Zeroed memory that costs nothing until it is touched, at that address if it is free. */
void *own_map(uint64_t address, size_t size, int protection);

bool own_equal(const char *one, const char *other);
bool own_ends_with(const char *text, const char *end);

/* These add to a text as much as fits into its `room`. */
void own_append(char *text, size_t room, const char *more);
void own_append_number(char *text, size_t room, uint64_t number, unsigned base);
