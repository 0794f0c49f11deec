/* Usage: many_calls ROUNDS MASK. Each round makes 19 nested calls, each from one of two sites,
 * which the bits of the round's number choose. A mask of 0 gives 19 contexts, and 262143 half a
 * million. */
#include <stdlib.h>

static volatile unsigned long odd, even;

__attribute__((noinline)) static void link0(unsigned long bits)
{
    odd = bits;
}

#define LINK(number, next)                                                                         \
    __attribute__((noinline)) static void link##number(unsigned long bits)                         \
    {                                                                                              \
        if (bits & 1) {                                                                            \
            odd++;                                                                                 \
            link##next(bits >> 1);                                                                 \
            odd++;                                                                                 \
        } else {                                                                                   \
            even++;                                                                                \
            link##next(bits >> 1);                                                                 \
            even++;                                                                                \
        }                                                                                          \
    }
#define LINKS(a, b, c, next) LINK(c, next) LINK(b, c) LINK(a, b)

LINKS(3, 2, 1, 0)
LINKS(6, 5, 4, 3)
LINKS(9, 8, 7, 6)
LINKS(12, 11, 10, 9)
LINKS(15, 14, 13, 12)
LINKS(18, 17, 16, 15)

int main(int argc, char **argv)
{
    if (argc != 3)
        return EXIT_FAILURE;
    unsigned long rounds = strtoul(argv[1], NULL, 10), mask = strtoul(argv[2], NULL, 10);
    for (unsigned long round = 0; round < rounds; round++)
        link18(round & mask);
    return EXIT_SUCCESS;
}
