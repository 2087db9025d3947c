/* The SHA-256 checksum of a file's contents. */
#ifndef PCL_SYNC_CHECKSUM_H
#define PCL_SYNC_CHECKSUM_H

#include <openssl/evp.h>

struct checksum {
    unsigned char bytes[32];
};

/* Return an empty digest, which the caller frees with EVP_MD_CTX_free(). */
EVP_MD_CTX *digest_create(void);

/* Return the checksum of what DIGEST was given, and make it empty again. */
struct checksum digest_take(EVP_MD_CTX *digest);

#endif
