/* The programs and libraries in this process, and announcing them to the recorder. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* A newly loaded object, with what the recorder had to say about it. */
struct loaded_object {
    uintptr_t load_bias;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    void *answer; /* in the channel, aligned to 8 */
    size_t answer_size;
};

/* Where an object is, for as long as it is loaded. */
struct object_extent {
    _Atomic uint32_t number; /* in the channel; 0 once it is unloaded */
    uintptr_t start, end;
    uintptr_t code_start, code_end; /* of a segment that can be read and run */
    uintptr_t eh_frame_header;      /* or 0 */
    uintptr_t tables_end;           /* of the segment that has it; unreadable pages may follow */
};

/* Forgets the objects that have been unloaded, announces those that are new, waits for the
 * recorder, and acts on its answers. Runs aside. */
void objects_update(void);

/* Whether that would find anything to do. */
bool objects_have_changed(void);

/* NULL if the address is in none. Calls nothing. */
const struct object_extent *objects_find(uintptr_t address);
