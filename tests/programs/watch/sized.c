/* Frees blocks by C23's functions. With ALLOCATOR, this is a library that has them, and does not go
 * through free. */
#include <stdlib.h>

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

#ifdef ALLOCATOR
#include <unistd.h>

void free_sized(void *block, size_t size)
{
    (void)!write(1, "s", block && size == 1000);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)!write(1, "a", block && alignment == 64 && size == 6400);
}
#else
static void *volatile kept;

static __attribute__((noipa)) void work(void)
{
    void *plain = malloc(1000), *aligned = aligned_alloc(64, 6400);
    kept = malloc(77);
    free_sized(plain, 1000);
    free_aligned_sized(aligned, 64, 6400);
    kept = NULL;
}

int main(void)
{
    work();
    return 0;
}
#endif
