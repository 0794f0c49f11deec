/* Keeps one copy of each string, and numbers them from 0. A zeroed pool is empty. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

struct string_pool {
    VECTOR(const char *) strings; /* by number */
    struct map by_hash;
    struct arena arena;
};

uint32_t string_pool_number(struct string_pool *pool, const char *text);

/* The pool's copy, which lives as long as the pool. Equal strings give equal pointers. */
const char *string_pool_keep(struct string_pool *pool, const char *text);

void string_pool_deinit(struct string_pool *pool);
