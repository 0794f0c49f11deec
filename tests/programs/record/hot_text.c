/* Works in a function that it exports, and that keeps its name without a symbol table. */
#include "../burn.h"

void hot(void);

NOINLINE void hot(void)
{
    burn(300);
}

int main(void)
{
    hot();
    return 0;
}
