/* TLS for the links between launchers: TLS 1.3 with the job's secret as the
 * pre-shared key, and no certificates, tickets or older versions.
 *
 * The key's identity names the slot that the client wants to reach.  Hosts may
 * have addresses in common (docker0), so a connection can reach the wrong
 * launcher of the same job; the handshake then fails as if the key were
 * wrong. */
#ifndef PCL_MESH_TLS_H
#define PCL_MESH_TLS_H

#include <stdbool.h>

#include "base/error.h"
#include "base/openssl.h"

struct tls;

/* Load OpenSSL's algorithms, so that launchers which this process then forks
 * need not each do so. */
void tls_prepare(void);

/* Create the TLS context of SLOT's launcher.  Return NULL with ERROR set on
 * failure. */
struct tls *tls_create(int slot, struct error *error);

/* Wipe the key and free TLS.  The caller must free every session first. */
void tls_destroy(struct tls *tls);

/* Use SECRET, from a rendezvous record, as the key.  Until it is set, every
 * handshake fails. */
void tls_set_secret(struct tls *tls, const char *secret);

/* Fill TEXT with SIZE - 1 hex digits, at most 64, that identify SECRET without
 * revealing it. */
void tls_fingerprint(const char *secret, char *text, size_t size);

/* Return a new session, which the caller owns.  A client session borrows *SLOT,
 * the slot to connect to. */
SSL *tls_server(struct tls *tls);
SSL *tls_client(struct tls *tls, int *slot);

/* Return whether a finished handshake authenticated the peer by the key. */
bool tls_is_authenticated(const SSL *session);

#endif
