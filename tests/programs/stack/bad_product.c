/* Crashes deep in GMP's assembly, which has no unwind information. */
#include <gmp.h>

enum { LIMBS = 20 };

__attribute__((noinline)) static void multiply(mp_limb_t *product, const mp_limb_t *factor)
{
    mpn_mul(product, factor, LIMBS, factor, LIMBS - 1);
}

int main(int argc, char **argv)
{
    static mp_limb_t factor[LIMBS] = {1};
    multiply((mp_limb_t *)argv[argc], factor);
    return 0;
}
