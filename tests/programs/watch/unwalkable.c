/* Once its input has ended, allocates under a frame without unwind information, and prints how
 * often that put it to sleep. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

void call_bare(void (*function)(void));

static void *volatile block;

static void allocate(void)
{
    block = malloc(100000);
}

static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

int main(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
    while (read(STDIN_FILENO, &(char){0}, 1) > 0)
        continue;
    long before = count_sleeps();
    call_bare(allocate);
    dprintf(STDOUT_FILENO, "%ld\n", count_sleeps() - before);
    return 0;
}
