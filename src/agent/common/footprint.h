/* The memory that an agent has added to a process. It must not count against the program: mlockall
 * leaves it out, and the agent gives it back if the program limits its address space. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct footprint_range {
    uintptr_t start, end;
};

/* Set while the kernel locks each new mapping. */
extern bool footprint_is_future_locked;

/* Zeroed, private memory that costs nothing until it is touched, or NULL. `wish` may be NULL. */
void *footprint_map(void *wish, size_t size);

/* For what was mapped in another way. */
void footprint_add(const void *start, size_t size);

/* Unmaps one of these, or any part of it that starts and ends with a page. */
void footprint_unmap(void *start, size_t size);

/* Unmaps the whole pages between two addresses. */
void footprint_trim(const void *start, const void *end);

/* The lowest range that ends after the address. If there is none, it starts at UINTPTR_MAX. */
struct footprint_range footprint_after(uintptr_t address);
