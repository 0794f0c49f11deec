/* The program's calls that map memory. The engine chooses their addresses, so that they are the
 * same in each run and mostly within reach of the translations:
 *
 *     ◀── mappings | translations | the program | its heap ──▶     ◀── its stack */
#pragma once

#include "count/engine/thread.h"

struct memory_layout {
    uint64_t cache, program, stack_floor, stack_top;
};

extern struct memory_layout memory_layout;

/* Lowers everything by that many bytes. */
void memory_init(uint64_t shift);

/* Where brk starts. */
void memory_start_heap(uint64_t address);

/* mmap, munmap, mprotect, pkey_mprotect, mremap, madvise, brk, shmat, shmdt or mlockall. */
long memory_call(struct thread *thread, long number, const uint64_t arguments[6]);

/* On the program's behalf. It needs the engine's lock once there are threads. */
long memory_map(uint64_t address, uint64_t size, int protection, int flags, int fd,
                uint64_t offset);
