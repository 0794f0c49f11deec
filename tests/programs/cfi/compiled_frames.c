/* Functions that make compilers build each kind of frame that they have. It is only compiled. */
#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

long use(const void *);
double scale(double);
_Noreturn void fail(long);

long leaf_with_many_values(const long *p, long n)
{
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10;
    for (; n--; p++)
        a += *p ^ j, b *= a, c ^= b, d += c * c, e *= d, f ^= e, g += f * a, h *= g, i ^= h, j += i;
    return a + b + c + d + e + f + g + h + i + j;
}

double saves_floats(double a, double b, double c)
{
    return scale(a) * b + scale(b) * c + scale(c) * a;
}

long has_late_prologue(const long *p)
{
    if (!p || *p < 0)
        return 0;
    return use(p) + use(p + 1);
}

#define WITH_FRAME_OF(size)                                                                        \
    long has_frame_of_##size(long n)                                                               \
    {                                                                                              \
        char buffer[size];                                                                         \
        buffer[n] = 1;                                                                             \
        return use(buffer) + n;                                                                    \
    }
WITH_FRAME_OF(600)
WITH_FRAME_OF(5000)
WITH_FRAME_OF(40000)
WITH_FRAME_OF(70000)
WITH_FRAME_OF(1000000)
WITH_FRAME_OF(40000000)

long allocates(long n)
{
    return use(alloca(n)) + (n > 9 ? use(alloca(2 * n)) : n);
}

long allocates_in_loop(long n)
{
    char fixed[100000];
    long sum = use(fixed);
    for (long i = 1; i < n; i++) {
        long array[i];
        array[0] = sum;
        sum += use(array);
    }
    return sum;
}

long realigns(long n)
{
    _Alignas(256) char buffer[300] = {n};
    return use(buffer) + n;
}

long takes_any_number(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    long sum = use(&arguments) + va_arg(arguments, double);
    va_end(arguments);
    return sum;
}

long passes_many(long n)
{
    return takes_any_number(1, 1.5, n, n, n, n, n, n, n, n, n, n, use(0)) + n;
}

long switches(long n, char *text)
{
    switch (use(text)) {
    case 0:
        return use(text + 1) + n;
    case 1:
        fail(n);
    case 2:
        memcpy(text, text + 300, n & 127);
        return 5;
    case 3:
        return use(text + n);
    case 4:
        return n * n;
    case 5:
        __builtin_trap();
    case 6:
        return scale(n);
    case 7:
        return use(__builtin_return_address(0)) - n;
    }
    return -1;
}

long interprets(const unsigned char *code)
{
    static const void *const handlers[] = {&&add, &&call, &&end};
    long sum = 0;
    goto *handlers[*code++];
add:
    sum += *code++;
    goto *handlers[*code++];
call:
    sum ^= use(code);
    goto *handlers[*code++];
end:
    return sum;
}

long calls_last(long (*function)(long, long, long, long), long n)
{
    return function(use(0), n, n + 1, n + 2);
}

long returns_twice(long n)
{
    jmp_buf place;
    return setjmp(place) ? n : use(place);
}

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>

long spills_scalable_vectors(long *p)
{
    svint64_t vector = svld1(svptrue_b64(), p);
    long result = use(&vector);
    return result + svaddv(svptrue_b64(), vector);
}

svint64_t saves_scalable_vectors(svint64_t vector)
{
    return svadd_x(svptrue_b64(), vector, use(0));
}
#endif
