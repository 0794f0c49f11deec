/* phases: prints its ID, and then for each byte of input works in one of two functions. */
#include <stdio.h>
#include <unistd.h>

#include "../burn.h"

static NOINLINE void early(void)
{
    burn(300);
}

static NOINLINE void late(void)
{
    burn(200);
}

int main(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    for (int byte; (byte = getchar()) != EOF;)
        (byte == 'e' ? early : late)();
    return 7;
}
