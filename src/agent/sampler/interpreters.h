/* Takes glimpses of the interpreters in this process (runtime/reader/interpreter.h). It reads
 * through the kernel, so that nothing that a reader meets can fault. */
#pragma once

#include <link.h>

#include "runtime/reader/glimpser.h"

/* These two follow the loader's list, and are called with its lock. `code` is any address that
 * tells the object from the others. */
void interpreters_meet(const struct dl_phdr_info *object, uint64_t code);
void interpreters_forget(uint64_t code);

bool interpreters_are_present(void);

struct own_glimpse {
    struct glimpse_bytes bytes;
    size_t read_count; /* each took a system call */
    struct glimpse_room *room;
};

/* Of the calling thread, which has passed the gate. It has no bytes if there is no interpreter, or
 * no room. Safe in a signal handler, but may change errno. Unless `has_deep_stack`, all signals
 * must be blocked. */
struct own_glimpse interpreters_glimpse(const struct registers *registers, bool has_deep_stack);

/* Ends each glimpse. */
void interpreters_release(struct own_glimpse *glimpse);

/* For the child of a fork. */
void interpreters_forget_other_threads(void);

/* Unmaps its memory. The gate is closed and empty. */
void interpreters_stop(void);
