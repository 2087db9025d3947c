#include "sync/checksum.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/openssl.h"

/* These serve as both the key and the nonce. */
static const unsigned char zeros[16];

struct digest {
    EVP_CIPHER_CTX *cipher;
};

/* OpenSSL fails here only for lack of memory. */
static void digest_check(struct digest *digest, int result)
{
    xcheck(result == 1 ? digest : NULL);
}

struct digest *digest_create(void)
{
    struct digest *digest = xcalloc(1, sizeof(*digest));

    digest->cipher = xcheck(EVP_CIPHER_CTX_new());
    digest_check(digest, EVP_EncryptInit_ex(digest->cipher, EVP_aes_128_gcm(),
                                            NULL, zeros, zeros));
    return digest;
}

void digest_destroy(struct digest *digest)
{
    EVP_CIPHER_CTX_free(digest->cipher);
    free(digest);
}

/* Without an output, the bytes are only authenticated, and not encrypted. */
void digest_add(struct digest *digest, const void *bytes, size_t length)
{
    if (length > 0)
        digest_check(digest, EVP_EncryptUpdate(digest->cipher, NULL, &(int){0},
                                               bytes, (int)length));
}

struct checksum digest_take(struct digest *digest)
{
    EVP_CIPHER_CTX *cipher = digest->cipher;
    struct checksum checksum;

    digest_check(digest,
                 EVP_EncryptFinal_ex(cipher, checksum.bytes, &(int){0}) &&
                     EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG,
                                         sizeof(checksum), checksum.bytes) &&
                     EVP_EncryptInit_ex(cipher, NULL, NULL, NULL, zeros));
    return checksum;
}
