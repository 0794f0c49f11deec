/* Loads the library that is its first argument, for which the loader allocates. With a second
 * argument, its last block leaks. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

_Thread_local char large[50000];

char *touch(void)
{
    return large;
}

static __attribute__((noinline)) void leak(void)
{
    static void *volatile block;
    block = malloc(777);
    block = NULL;
}

/* Of old copies of the pointer. */
static __attribute__((noinline)) void wipe_stack(void)
{
    volatile char below[1 << 14];
    for (size_t i = 0; i < sizeof below; i++)
        below[i] = 0;
}

int main(int count, char **words)
{
    char *(*touch_library)(void) = dlsym(dlopen(words[1], RTLD_NOW | RTLD_GLOBAL), "touch");
    touch_library();
    puts("fine");
    if (count > 2)
        leak();
    wipe_stack();
}
