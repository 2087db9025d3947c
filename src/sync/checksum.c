#include "sync/checksum.h"

#include "base/alloc.h"

EVP_MD_CTX *digest_create(void)
{
    EVP_MD_CTX *digest = xcheck(EVP_MD_CTX_new());

    return xcheck(EVP_DigestInit_ex(digest, EVP_sha256(), NULL) ? digest
                                                                : NULL);
}

struct checksum digest_take(EVP_MD_CTX *digest)
{
    struct checksum checksum;

    EVP_DigestFinal_ex(digest, checksum.bytes, NULL);
    EVP_DigestInit_ex(digest, NULL, NULL);
    return checksum;
}
