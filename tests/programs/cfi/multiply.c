/* Spends its time in GMP's assembly, which has no CFI. */
#include <gmp.h>
#include <stdio.h>

int main(void)
{
    mpz_t factor, product;
    mpz_inits(factor, product, NULL);
    mpz_ui_pow_ui(factor, 3, 20000);
    for (int i = 0; i < 4000; i++) {
        mpz_add_ui(factor, factor, 1);
        mpz_mul(product, factor, factor);
    }
    printf("%lu\n", mpz_fdiv_ui(product, 1000003));
    mpz_clears(factor, product, NULL);
    return 0;
}
