/* The executable memory of one process. It holds the images of its regions.
 *
 * The kernel gives no notice of unmapping, so its regions stay until others take their place. That
 * is harmless: nothing can run there meanwhile. */
#pragma once

#include "target/images.h"

struct address_space {
    struct images *images;
    VECTOR(struct code_region) regions; /* by address */
    uint64_t version;                   /* no other content of any space has had it */
};

/* Replaces whatever the region overlaps. */
void address_space_add(struct address_space *space, struct code_region region);

void address_space_remove(struct address_space *space, uint64_t start, uint64_t end);

/* Adds all regions of another, as a fork does. */
void address_space_inherit(struct address_space *space, const struct address_space *parent);

/* Leaves the space empty and usable. */
void address_space_clear(struct address_space *space);

/* NULL if the address is in no region. */
const struct code_region *address_space_find(const struct address_space *space, uint64_t address);
