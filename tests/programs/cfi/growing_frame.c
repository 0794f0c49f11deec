/* With a section for each basic block, one part saves the stack pointer and another restores it. */
#include <stdlib.h>

int fill(char *bytes);

int grow(int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++) {
        char bytes[i + 1];
        sum += fill(bytes);
        if (sum == 7)
            exit(1);
    }
    return sum;
}
