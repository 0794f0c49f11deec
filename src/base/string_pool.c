#include "base/string_pool.h"

#include "base/hash.h"

uint32_t string_pool_number(struct string_pool *pool, const char *text)
{
    /* Strings with the same hash take consecutive keys. */
    for (uint64_t key = hash_text(text);; key++) {
        uint32_t number = vector_intern(&pool->strings, &pool->by_hash, key,
                                        arena_text(&pool->arena, text, strlen(text)));
        if (strcmp(pool->strings.items[number], text) == 0)
            return number;
    }
}

const char *string_pool_keep(struct string_pool *pool, const char *text)
{
    uint32_t number = string_pool_number(pool, text);
    return pool->strings.items[number];
}

void string_pool_deinit(struct string_pool *pool)
{
    vector_deinit(&pool->strings);
    map_deinit(&pool->by_hash);
    arena_deinit(&pool->arena);
}
