/* The runtimes that one process has mapped, and that can be read. A zeroed set is empty. */
#pragma once

#include "runtime/reader/glimpser.h"
#include "target/address_space.h"

struct process_runtime {
    uint32_t image; /* which it holds */
    uint64_t load_bias;
    const struct runtime_binary *binary;
    void *state; /* a compiler's */
};

struct process_runtimes {
    VECTOR(struct process_runtime) all;
    uint64_t space_version;  /* of which these are the runtimes */
    uint64_t version;        /* changes with the set; 0 until it has had any */
    uint64_t shared_version; /* for whoever hands the plan on */
};

/* Brings the set in line with the process's code. That is quick if it is already. */
void process_runtimes_update(struct process_runtimes *runtimes, const struct address_space *space);

void process_runtimes_deinit(struct process_runtimes *runtimes, struct images *images);

void process_runtimes_plan(const struct process_runtimes *runtimes, struct glimpse_plan *plan);

static inline const struct runtime *process_runtime_kind(const struct process_runtime *runtime)
{
    return runtime->binary->build.runtime;
}
