/* faults [deep]: causes known numbers of page faults, and burns CPU time, each from a stack of its
 * own; with "deep", under more stack than the kernel copies. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../burn.h"

enum { ROUNDS = 8 };

/* The pause keeps the recorder in step even if it takes every fault. */
static NOINLINE void touch(long pages)
{
    long size = sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * size, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) {
        ((volatile char *)memory)[page * size] = 1;
        for (int i = 0; i < 4000; i++)
            burn_sink++;
    }
    munmap(memory, pages * size);
}

static NOINLINE void many(void)
{
    touch(3000);
}

static NOINLINE void few(void)
{
    touch(1000);
}

static NOINLINE void compute(void)
{
    burn(40);
}

static NOINLINE void work(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        many();
        few();
        compute();
    }
}

static NOINLINE void under_large_frame(void)
{
    volatile char room[200000];
    memset((char *)room, 1, sizeof room);
    work();
    burn_sink = (unsigned char)room[1];
}

int main(int argc, char **argv)
{
    (argc > 1 && strcmp(argv[1], "deep") == 0 ? under_large_frame : work)();
}
