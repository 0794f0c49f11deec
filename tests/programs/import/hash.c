/* Spends its time in assembly that has no CFI, in the vDSO, or in the kernel, as its argument says.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

void hash_blocks(unsigned state[2], const void *data, size_t blocks);

static char data[1 << 20];
static unsigned state[2];

__attribute__((noinline)) static void hash_file(void)
{
    for (int i = 0; i < 100; i++)
        hash_blocks(state, data, sizeof data / 64);
}

__attribute__((noinline)) static void read_clocks(void)
{
    for (int i = 0; i < 10000; i++)
        clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
}

__attribute__((noinline)) static void touch_pages(void)
{
    char *pages = mmap(NULL, sizeof data, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 1, sizeof data);
    munmap(pages, sizeof data);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    while (clock() < strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000)) {
        if (strcmp(argv[1], "hash") == 0)
            hash_file();
        else if (strcmp(argv[1], "clocks") == 0)
            read_clocks();
        else
            touch_pages();
    }
    return 0;
}
