/* One site calls two functions in turn. The first makes a call from its cold part. */
static volatile int work, count = 2;

__attribute__((noinline)) static void leaf(void)
{
    work++;
}

__attribute__((noinline, cold)) static void rare(void)
{
    work--;
}

static void first(void)
{
    if (!work)
        rare();
    work++;
}

static void second(void)
{
    leaf();
    work++;
}

int main(void)
{
    static void (*volatile const functions[])(void) = {first, second};
    for (int i = 0; i < count; i++)
        functions[i % 2]();
    return 0;
}
