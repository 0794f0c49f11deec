/* Goes once through each shape of frame that compilers make, for single-stepping. */
#include <alloca.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

static volatile int sink = 3;

static NOINLINE void touch(volatile char *bytes)
{
    bytes[0] = (char)sink;
}

static NOINLINE int many_registers(int a, int b, int c, int d, int e, int f, int g, int h)
{
    char byte;
    touch(&byte);
    return a * b + c * d + e * f + g * h + byte;
}

static NOINLINE int variable_size(int size)
{
    char *bytes = alloca(size);
    touch(bytes);
    return many_registers(size, bytes[0], 3, 4, 5, 6, sink, 8);
}

static NOINLINE int realigned(int size)
{
    _Alignas(128) char aligned[200];
    char *more = alloca(size);
    touch(aligned);
    touch(more);
    return aligned[0] + variable_size(size);
}

static NOINLINE int large(void)
{
    char bytes[20000];
    touch(bytes);
    return bytes[0];
}

static NOINLINE int recursive(int depth)
{
    if (depth == 0) /* an early exit, before any frame is built */
        return sink;
    int below = recursive(depth - 1);
    sink = below;
    return below ^ depth;
}

static NOINLINE int variadic(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    char text[64];
    int length = vsnprintf(text, sizeof text, "%d %s", arguments);
    va_end(arguments);
    return length;
}

static NOINLINE __attribute__((cold)) int seldom(void)
{
    return large() + 1;
}

static NOINLINE int choose(int which)
{
    switch (which) {
    case 0:
        return realigned(40) + 1;
    case 1:
        return recursive(5); /* a tail call */
    case 2:
        return variadic(2, sink, "text") * 3;
    case 3:
        return seldom() - sink;
    case 4:
        return variable_size(24) ^ sink;
    default:
        return large();
    }
}

static int compare(const void *a, const void *b)
{
    return choose(*(const int *)a) < choose(*(const int *)b) ? -1 : 1;
}

static void handle(int signal_number)
{
    sink = many_registers(signal_number, 1, 2, 3, 4, 5, 6, 7) & 3;
}

static NOINLINE _Noreturn void leave(void)
{
    exit(0);
}

int main(void)
{
    int numbers[] = {0, 1, 2, 3, 4, 5};
    qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
    signal(SIGUSR1, handle);
    raise(SIGUSR1);
    sink = (int)time(NULL);
    leave();
}
