/* TLS 1.3 with the job's secret as the pre-shared key, and nothing else: no
 * certificates, tickets or older versions.
 *
 * The key's identity names the slot being called.  Hosts may have addresses
 * in common (docker0), so a call can reach another launcher of the same job;
 * it then fails like a stranger's. */
#ifndef PCL_MESH_TLS_H
#define PCL_MESH_TLS_H

#include <openssl/ssl.h>
#include <stdbool.h>

#include "base/error.h"

struct tls;

/* For the launcher of SLOT.  NULL with ERROR set on failure. */
struct tls *tls_create(int slot, struct error *error);

/* Destroy every session first.  Wipes the key. */
void tls_destroy(struct tls *tls);

/* SECRET is a record's.  Until it is set, every handshake fails. */
void tls_set_secret(struct tls *tls, const char *secret);

/* Fill TEXT with SIZE - 1 hex digits, at most 64, that tell this secret from
 * others and do not reveal it. */
void tls_fingerprint(const struct tls *tls, char *text, size_t size);

/* The caller owns the sessions.  A calling one borrows *SLOT. */
SSL *tls_server(struct tls *tls);
SSL *tls_client(struct tls *tls, int *slot);

/* After a handshake: was it the key that vouched for the peer? */
bool tls_is_authenticated(const SSL *session);

#endif
