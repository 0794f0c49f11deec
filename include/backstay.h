/* libbackstay: a program gets its own stack, also in a signal handler. See
 * docs/internals/library.md. */
#ifndef BACKSTAY_H
#define BACKSTAY_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Binding a function at its first call takes more stack than a walk does. */
#if __has_attribute(noplt)
#define BACKSTAY_BOUND_EARLY __attribute__((noplt))
#else
#define BACKSTAY_BOUND_EARLY
#endif

/* The most that a walk adds to the stack on which it runs, in bytes. */
#define BACKSTAY_STACK_NEED 4096

/* Why a walk ended. Only BACKSTAY_END_ROOT means that the stack is whole. */
enum backstay_end {
    BACKSTAY_END_ROOT,        /* reached the entry point of a thread or a context */
    BACKSTAY_END_FULL,        /* there are more frames than room for them */
    BACKSTAY_END_NO_CODE,     /* the last address is in no loaded object's code */
    BACKSTAY_END_NO_RULE,     /* the last function has no unwind information */
    BACKSTAY_END_BAD_RULE,    /* its unwind information is invalid */
    BACKSTAY_END_NO_REGISTER, /* it needs a register whose value is lost */
    BACKSTAY_END_UNREADABLE,  /* it needs memory that cannot be read */
    BACKSTAY_END_BAD_RETURN,  /* its return address follows no call in a loaded object */
    BACKSTAY_END_NO_PROGRESS, /* the stack goes round in a loop */
    BACKSTAY_END_BUSY         /* `max_walks` other walks are under way */
};

/* Gives each caller as an address inside its call instruction, ready to be looked up in symbols and
 * line tables. By default it is the return address, as with backtrace(3). */
#define BACKSTAY_INSIDE_CALLS 1U

/* A zero return address ends the walk with BACKSTAY_END_BAD_RETURN. By default it is a root, as
 * some runtimes mean it; but it is also what wrong unwind information is likely to find. */
#define BACKSTAY_DOUBT_ZERO 2U

/* Zero it and set `size`. Later versions add fields at the end, and zero is always the default. */
struct backstay_options {
    size_t size;        /* sizeof(struct backstay_options) */
    unsigned flags;     /* any of those above, or 0 */
    unsigned max_walks; /* at one moment, in all threads; 256 by default, at most 65,536 */
};

/* One serves all threads, and the children of fork. */
struct backstay;

/* The options may be NULL. Returns NULL with errno ENOMEM, or EINVAL for options that this version
 * does not know. Neither of these two is safe in a signal handler. */
struct backstay *backstay_new(const struct backstay_options *options);

/* Accepts NULL. No walk may be under way. */
void backstay_free(struct backstay *backstay);

/* The functions below are safe in a signal handler, also one that interrupts them, and keep errno.
 *
 * A walk stores at most `capacity` addresses, the innermost first, and returns how many. It also
 * says why it ended, unless `end` is NULL. */

/* The calling thread's stack. The first address is the one to which this call returns. */
BACKSTAY_BOUND_EARLY
size_t backstay_walk(struct backstay *backstay, void **addresses, size_t capacity,
                     enum backstay_end *end);

/* The stack of a ucontext_t, such as the third argument of an SA_SIGINFO handler. The first address
 * is that of the interrupted instruction. */
BACKSTAY_BOUND_EARLY
size_t backstay_walk_context(struct backstay *backstay, const void *ucontext, void **addresses,
                             size_t capacity, enum backstay_end *end);

/* A few words that last forever. */
BACKSTAY_BOUND_EARLY
const char *backstay_end_text(enum backstay_end end);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
