/* The programs and libraries in this process, and announcing them to the recorder. */
#pragma once

#include <link.h>
#include <stdint.h>

/* A newly loaded object, with what the recorder had to say about it. */
struct loaded_object {
    uintptr_t load_bias;
    const ElfW(Phdr) *segments;
    size_t segment_count;
    const void *answer; /* in the channel, aligned to 8 */
    size_t answer_size;
};

/* Announces the objects that are new, waits for the recorder, and acts on its answers. Runs before
 * the constructors of each object, and never in two threads at once. */
void objects_announce_new(void);

/* Forgets the objects that have been unloaded. */
void objects_forget_unloaded(void);

/* The channel's number for the object with code at the address, or 0. Safe in a signal handler. */
uint32_t objects_find(uintptr_t address);
