/* For the page's source view: one hot line, which holds markup, and a call that is not inlined. */
static volatile unsigned long sink;

__attribute__((noinline)) static void spin(unsigned long rounds)
{
    while (rounds--)
        sink = sink * 3 + 1; /* </script><img src=x onerror=alert(1)> */
}

int main(void)
{
    spin(sink + 100000000);
    return 0;
}
