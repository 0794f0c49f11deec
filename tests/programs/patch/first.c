/* Calls each function of a port's first_instructions.S, which begin in ways that are hard to move,
 * with 0 and with 5. Each returns its argument plus 100. */
#include <stdio.h>

extern long (*const functions[])(long);

int main(void)
{
    for (int i = 0; functions[i]; i++)
        if (functions[i](0) != 100 || functions[i](5) != 105)
            return printf("function %d is wrong\n", i);
    return 0;
}
