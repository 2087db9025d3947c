#include "mesh/tls.h"

#include <stdio.h>
#include <string.h>

#include "mesh/contact.h"

#define IDENTITY_FORMAT PACKAGE_NAME " slot %d"

struct tls {
    SSL_CTX *context;
    char identity[64];
    unsigned char key[CONTACT_RECORD_SECRET_DIGITS];
    bool has_key;
};

static unsigned key_copy(const SSL *session, unsigned char *key, unsigned size)
{
    const struct tls *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));

    if (!tls->has_key || size < sizeof(tls->key))
        return 0;
    memcpy(key, tls->key, sizeof(tls->key));
    return sizeof(tls->key);
}

static unsigned server_key_cb(SSL *session, const char *identity,
                              unsigned char *key, unsigned size)
{
    const struct tls *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));

    if (!identity || strcmp(identity, tls->identity) != 0)
        return 0;
    return key_copy(session, key, size);
}

static unsigned client_key_cb(SSL *session, const char *hint, char *identity,
                              unsigned identity_size, unsigned char *key,
                              unsigned size)
{
    const int *slot = SSL_get_app_data(session);

    snprintf(identity, identity_size, IDENTITY_FORMAT, *slot);
    return key_copy(session, key, size);
}

static SSL_CTX *context_create(void)
{
    /* Loading the texts of OpenSSL's errors would slow down every launch. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_LOAD_SSL_STRINGS |
                         OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS,
                     NULL);
    return SSL_CTX_new(TLS_method());
}

void tls_prepare(void)
{
    SSL_CTX_free(context_create());
}

struct tls *tls_create(int slot, struct error *error)
{
    if (openssl_load(error) < 0)
        return NULL;
    struct tls *tls = xcalloc(1, sizeof(*tls));

    snprintf(tls->identity, sizeof(tls->identity), IDENTITY_FORMAT, slot);
    tls->context = context_create();
    /* OpenSSL ties a key from the PSK callbacks to SHA-256. */
    if (!tls->context ||
        !SSL_CTX_set_min_proto_version(tls->context, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(tls->context, "TLS_AES_128_GCM_SHA256")) {
        error_set(error, "OpenSSL cannot provide TLS 1.3");
        error_set_hint(error, "'openssl errstr %lX' gives the reason",
                       ERR_get_error());
        tls_destroy(tls);
        return NULL;
    }
    /* Slot 0 or a proxy does many handshakes, and other key exchange groups
     * cost far more.  If the system's policy forbids these, its defaults
     * stay. */
    SSL_CTX_set1_groups_list(tls->context, "X25519:P-256");
    SSL_CTX_set_app_data(tls->context, tls);
    SSL_CTX_set_num_tickets(tls->context, 0);
    SSL_CTX_set_session_cache_mode(tls->context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_psk_server_callback(tls->context, server_key_cb);
    SSL_CTX_set_psk_client_callback(tls->context, client_key_cb);
    return tls;
}

void tls_destroy(struct tls *tls)
{
    if (tls) {
        SSL_CTX_free(tls->context);
        OPENSSL_cleanse(tls->key, sizeof(tls->key));
        free(tls);
    }
}

void tls_set_secret(struct tls *tls, const char *secret)
{
    memcpy(tls->key, secret, sizeof(tls->key));
    tls->has_key = true;
}

void tls_fingerprint(const char *secret, char *text, size_t size)
{
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};

    SHA256((const unsigned char *)secret, CONTACT_RECORD_SECRET_DIGITS, digest);
    for (size_t i = 0; 2 * i + 2 < size; i++)
        snprintf(text + 2 * i, 3, "%02x", digest[i]);
}

SSL *tls_server(struct tls *tls)
{
    SSL *session = xcheck(SSL_new(tls->context));

    SSL_set_accept_state(session);
    return session;
}

SSL *tls_client(struct tls *tls, int *slot)
{
    SSL *session = xcheck(SSL_new(tls->context));

    SSL_set_connect_state(session);
    SSL_set_app_data(session, slot);
    /* No certificate authority is loaded, so this rejects any certificate. */
    SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
    return session;
}

bool tls_is_authenticated(const SSL *session)
{
    return SSL_session_reused(session) == 1;
}
