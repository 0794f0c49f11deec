/* Runs GMP's arithmetic on numbers of many sizes, briefly enough to single-step. */
#include <gmp.h>

#ifndef MOST_LIMBS
#define MOST_LIMBS 36
#endif

int main(void)
{
    mpz_t a, b, result;
    mpz_inits(a, b, result, NULL);
    for (unsigned long limbs = 1; limbs < MOST_LIMBS; limbs += 1 + limbs / 3) {
        mpz_ui_pow_ui(a, 3, 40 * limbs);
        mpz_ui_pow_ui(b, 7, 17 * limbs);
        mpz_mul(result, a, b);
        mpz_mul(result, a, a);
        mpz_tdiv_q(result, result, b);
        mpz_tdiv_q_ui(result, a, 1000003);
        mpz_sub(result, a, b);
        mpz_mul_2exp(result, result, 13);
        if (limbs < 4)
            mpz_gcd(result, a, b);
    }
    mpz_clears(a, b, result, NULL);
    return 0;
}
