/* Does what each line of its input says, and then reports it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;
static void *volatile kept;

static inline __attribute__((always_inline)) void spin(void)
{
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
        for (int i = 0; i < 100000; i++)
            sink += i; /* the hot line */
}

__attribute__((noipa)) void first_work(void)
{
    spin();
}

__attribute__((noipa)) void second_work(void)
{
    spin();
}

__attribute__((noipa)) void hoard(void)
{
    kept = malloc(64 << 20);
}

int main(void)
{
    printf("ready on %s\n", isatty(STDOUT_FILENO) ? "a terminal" : "a file");
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        if (strcmp(line, "first\n") == 0)
            first_work();
        if (strcmp(line, "second\n") == 0)
            second_work();
        if (strcmp(line, "hoard\n") == 0)
            hoard();
        if (strcmp(line, "free\n") == 0)
            free(kept);
        if (strcmp(line, "exit\n") == 0)
            return 7;
        printf("\033[1mdid\033[0m %s", line);
    }
    return 0;
}
