/* Spends its time three frames deep, for recordings that differ in where the rows come from. */
#include "../burn.h"

static NOINLINE void inner(void)
{
    burn(200);
}

static NOINLINE void outer(void)
{
    inner();
}

int main(void)
{
    outer();
    return 0;
}
