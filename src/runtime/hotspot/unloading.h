/* Tells when an address may have come to hold another Method. That takes a garbage collection,
 * which frees those of the classes that it unloads, and of redefined ones. */
#pragma once

#include "runtime/hotspot/layout.h"

struct unloading {
    uint64_t collections_at; /* the address of their count */
    uint64_t unloads_at;     /* of the count of classes; if HotSpot keeps none, the same */
    uint32_t collections, unloads;
    uint64_t unloaded_ns; /* the last class was unloaded before this */
};

/* False if HotSpot has not got that far. */
bool unloading_init(struct unloading *unloading, const struct jvm_layout *layout,
                    struct peek *peek);

/* Takes the counts as the peek has them. False if the process is gone. */
bool unloading_update(struct unloading *unloading, struct peek *peek);

/* Whether each Method that ran at that time is still there, by the count of this very moment. */
bool unloading_has_spared(struct unloading *unloading, const struct peek *peek, uint64_t time_ns);

/* A process's last samples are read when it is gone. Whether what is known of it will do for one.
 */
bool unloading_is_rare(const struct unloading *unloading, uint64_t time_ns);
