/* Passes values in every kind of register through first calls, on which hooks do the most. */
#include <errno.h>
#include <stdarg.h>

#ifndef WIDTH
#define WIDTH 16
#endif

typedef double wide __attribute__((vector_size(WIDTH)));

#define TRACED __attribute__((noinline))

enum { LAST = WIDTH / sizeof(double) - 1 };

static volatile int one = 1;

TRACED wide add_wide(wide a, wide b, wide c, wide d, wide e, wide f, wide g, wide h)
{
    return a + b + c + d + e + f + g + h;
}

TRACED long add_words(long a, long b, long c, long d, long e, long f)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + errno;
}

TRACED long double add_list(int count, ...)
{
    va_list list;
    long double sum = 0;
    va_start(list, count);
    while (count--)
        sum += va_arg(list, double);
    va_end(list);
    return sum;
}

int main(void)
{
    wide v = (wide){0} + one;
    if (add_wide(v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7)[LAST] != 36)
        return 1;
    errno = 9;
    if (add_words(one, one + 1, one + 2, one + 3, one + 4, one + 5) != 100)
        return 2;
    return add_list(2 * one, 1.5 * one, 2.5 * one) == 4 && errno == 9 ? 0 : 3;
}
