/* The few language extensions that every file uses. */
#pragma once

#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array)   (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define ALWAYS_INLINE     inline __attribute__((always_inline))
#define MUST_CHECK        __attribute__((warn_unused_result))
#define PRINTF_LIKE(n)    __attribute__((format(printf, n, (n) + 1)))
#define VPRINTF_LIKE(n)   __attribute__((format(printf, n, 0)))

/* Calls `deinit(&variable)` when the variable goes out of scope. */
#define AUTO(deinit) __attribute__((cleanup(deinit)))

/* Orders two numbers for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
