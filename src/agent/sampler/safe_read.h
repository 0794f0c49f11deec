/* Ways to read this process's memory where it may end. Each copies as much as is readable, and
 * returns how much that is. Safe in a signal handler, but may change errno. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

/* Only for memory that no other thread unmaps meanwhile. */
size_t safe_read_after_probing(void *to, uint64_t from, size_t size);

size_t safe_read_through_kernel(void *to, uint64_t from, size_t size);

/* Puts them one after the other, by one system call. It reads nothing if that is forbidden. */
size_t safe_read_pieces(void *to, const struct iovec *pieces, size_t count);
