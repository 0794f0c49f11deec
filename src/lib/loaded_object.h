/* A program or library as the loader has mapped it, and the answers to a walk's questions about it.
 * Only loaded_object_index and loaded_object_deinit are unsafe in a signal handler. */
#pragma once

#include <elf.h>

#include "base/cursor.h"
#include "cfi/packed.h"
#include "cfi/program.h"
#include "cfi/table.h"

/* Must not move. */
struct loaded_object {
    uint64_t load_bias;
    const Elf64_Phdr *segments;
    size_t segment_count;
    struct packed_table packed;
    struct cfi_table eh_frame;

    /* Link-time addresses that the owner may set; 0 for none. */
    uint64_t entry;        /* the function here is a root */
    uint64_t context_root; /* the return address that makecontext puts on a new stack */
    bool is_loader;
};

/* Finds the tables that program headers point at. */
void loaded_object_init(struct loaded_object *object, uint64_t load_bias,
                        const Elf64_Phdr *segments, size_t segment_count);

/* Searches for an .eh_frame that has no index, and builds one. False if memory runs out. */
bool loaded_object_index(struct loaded_object *object);

/* Needed only after loaded_object_index. */
void loaded_object_deinit(struct loaded_object *object);

/* The loadable segment that holds the address and has all the PF_* flags; or NULL. */
const Elf64_Phdr *loaded_object_segment(const struct loaded_object *object, uint64_t link_address,
                                        uint32_t flags);

/* Empty if it has none. */
struct cursor loaded_object_build_id(const struct loaded_object *object);

/* By cfi/row_policy.h, without inference. `scratch` is too large for a signal's stack. */
void loaded_object_answer(const struct loaded_object *object, struct code_address address,
                          struct cfi_program *scratch, struct row_answer *answer);
