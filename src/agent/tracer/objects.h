/* The programs and libraries in this process, and announcing them to the recorder. */
#pragma once

#include "lib/loaded_object.h"

/* An object, for as long as it is loaded. */
struct object {
    _Atomic uint32_t number; /* in the channel; 0 once it is unloaded */
    bool is_present, is_new;
    uintptr_t start, end;
    struct patching *patching;
    struct loaded_object loaded;
};

/* Maps the table, and returns whether it could. Runs aside. */
bool objects_reserve(void);

/* Unmaps it. No hook may be under way. */
void objects_give_back(void);

/* Forgets the objects that have been unloaded, announces those that are new, waits for the
 * recorder, and acts on its answers. Runs aside. */
void objects_update(void);

/* Whether that would find anything to do. */
bool objects_have_changed(void);

/* NULL if the address is in none. Calls nothing. */
const struct object *objects_find(uintptr_t address);
