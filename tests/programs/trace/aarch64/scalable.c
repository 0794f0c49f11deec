/* Passes scalable vectors and a predicate through a first call, on which hooks do the most. */
#include <arm_sve.h>

__attribute__((noinline)) long add_chosen(svbool_t chosen, svint64_t a, svint64_t b)
{
    return svaddv(chosen, svadd_x(chosen, a, b));
}

int main(int argc, char **argv)
{
    (void)argv;
    long count = (long)svcntd() - argc;
    svint64_t ones = svdup_s64(argc);
    return count < 3 || add_chosen(svwhilelt_b64(0L, count), ones, ones) != 2 * count;
}
