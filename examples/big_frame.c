/* Calls `work` twice: directly, and below a frame that is larger than the kernel will copy. */
#define NOINLINE __attribute__((noinline))

static volatile long sink;

static NOINLINE void work(void)
{
    for (long i = 0; i < 100000000; i++)
        sink += i;
}

static NOINLINE void parse(void)
{
    volatile char buffer[100000];
    buffer[0] = 0;
    work();
    sink += buffer[0];
}

int main(void)
{
    work();
    parse();
    return 0;
}
