/* A 128-bit checksum of a file's contents, which reveals accidental damage and
 * shows whether two files are equal.  It is GMAC with a fixed key, because
 * OpenSSL computes that many times as fast as SHA-256.  It gives no protection
 * against forgery, which is the task of the mesh's TLS. */
#ifndef PCL_SYNC_CHECKSUM_H
#define PCL_SYNC_CHECKSUM_H

#include <stddef.h>

struct checksum {
    unsigned char bytes[16];
};

/* Computes the checksums of a series of files. */
struct digest;

struct digest *digest_create(void);
void digest_destroy(struct digest *digest);

/* LENGTH is at most INT_MAX. */
void digest_add(struct digest *digest, const void *bytes, size_t length);

/* Return the checksum of what DIGEST was given, and make it empty again. */
struct checksum digest_take(struct digest *digest);

#endif
