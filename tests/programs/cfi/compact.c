/* Built for size, these have no padding between them. Each is reached only through a pointer, and
 * ends in a call that does not return, so that it seems to run on into the next. */
#include <stdlib.h>

#define APART __attribute__((noinline))

static volatile int sink;
static volatile unsigned turn;

static void first(int), second(int), third(int);
static int last(int);
static void (*const volatile steps[])(int) = {first, second, third};
static int (*const volatile returning)(int) = last;

APART static int add(int number)
{
    return sink += number;
}

APART static int twice(int number)
{
    return add(number) + add(number + 1);
}

APART static int thrice(int number)
{
    return twice(number) + add(number + 2);
}

APART __attribute__((noreturn)) static void go_on(int number)
{
    if (turn < sizeof steps / sizeof *steps)
        steps[turn++](number);
    exit(returning(number) == 1);
}

static void first(int number)
{
    go_on(add(number) + twice(number) * thrice(number));
}

static void second(int number)
{
    go_on(twice(number) + thrice(number + 1));
}

static void third(int number)
{
    go_on(thrice(number) + add(number) + twice(number + 5));
}

static int last(int number)
{
    return 2 * (thrice(number) + twice(number + 3) + add(number));
}

int main(int argc, __attribute__((unused)) char **argv)
{
    go_on(argc);
}
