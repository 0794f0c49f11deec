/* HotSpot's threads. Each notes its last Java frame before it leaves Java code. A zeroed set is
 * empty. */
#pragma once

#include "base/vector.h"
#include "runtime/hotspot/layout.h"

struct jvm_threads {
    VECTOR(struct jvm_thread) all; /* as they were when last listed */
};

/* The frame pointer of the last Java frame that has this stack pointer; 0 if there is none. The
 * thread must keep still. */
uint64_t jvm_threads_find_fp(struct jvm_threads *threads, const struct jvm_layout *layout,
                             struct peek *peek, uint64_t sp);
