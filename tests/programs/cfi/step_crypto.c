/* Runs libcrypto's SHA-1, SHA-256 and the exponentiation of RSA, briefly enough to single-step. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/bn.h>
#include <openssl/sha.h>

static unsigned char bytes[448];

static void hash(void)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA_CTX sha1;
    SHA1_Init(&sha1);
    SHA1_Update(&sha1, bytes, sizeof bytes);
    SHA1_Final(digest, &sha1);
    SHA256_CTX sha256;
    SHA256_Init(&sha256);
    SHA256_Update(&sha256, bytes, sizeof bytes);
    SHA256_Final(digest, &sha256);
}

static int exponentiate(int size)
{
    BN_CTX *context = BN_CTX_new();
    BIGNUM *modulus = BN_bin2bn(bytes, size, NULL), *base = BN_bin2bn(bytes + 1, size - 1, NULL);
    BIGNUM *exponent = BN_bin2bn(bytes, 1, NULL), *result = BN_new();
    return BN_mod_exp_mont_consttime(result, base, exponent, modulus, context, NULL) &&
           BN_mod_exp_mont(result, base, exponent, modulus, context, NULL);
}

int main(void)
{
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (i * 37 + 128) | 1;
    hash();
    return !exponentiate(128);
}
