/* OpenSSL, which is loaded at the first call of one of its functions.  Loading
 * it is a sixth of a short launch, and neither a job of one slot nor a step's
 * client needs it.
 *
 * Include this file in place of OpenSSL's headers.  A function that is missing
 * from the list below is an undefined reference.  A build that links OpenSSL
 * itself defines OPENSSL_IS_LINKED.  All functions are thread-safe. */
#ifndef PCL_BASE_OPENSSL_H
#define PCL_BASE_OPENSSL_H

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "base/error.h"

/* Load OpenSSL now.  Return -1 with ERROR set if it is not installed.  A call
 * of one of its functions would then end the launcher with that message. */
int openssl_load(struct error *error);

#ifndef OPENSSL_IS_LINKED

/* Return the function NAME, and remember it in *CACHE. */
void *openssl_find(const char *name, void *_Atomic *cache);

#define OPENSSL_FIND(name)                                                     \
    __extension__({                                                            \
        static void *_Atomic openssl_cache;                                    \
        (__typeof__(&(name)))openssl_find(#name, &openssl_cache);              \
    })

#define BIO_get_data OPENSSL_FIND(BIO_get_data)
#define BIO_meth_free OPENSSL_FIND(BIO_meth_free)
#define BIO_meth_new OPENSSL_FIND(BIO_meth_new)
#define BIO_meth_set_ctrl OPENSSL_FIND(BIO_meth_set_ctrl)
#define BIO_meth_set_write OPENSSL_FIND(BIO_meth_set_write)
#define BIO_new OPENSSL_FIND(BIO_new)
#define BIO_new_socket OPENSSL_FIND(BIO_new_socket)
#define BIO_set_data OPENSSL_FIND(BIO_set_data)
#define BIO_set_init OPENSSL_FIND(BIO_set_init)
#define BIO_test_flags OPENSSL_FIND(BIO_test_flags)
#define ERR_clear_error OPENSSL_FIND(ERR_clear_error)
#define ERR_get_error OPENSSL_FIND(ERR_get_error)
#define EVP_CIPHER_CTX_ctrl OPENSSL_FIND(EVP_CIPHER_CTX_ctrl)
#define EVP_CIPHER_CTX_free OPENSSL_FIND(EVP_CIPHER_CTX_free)
#define EVP_CIPHER_CTX_new OPENSSL_FIND(EVP_CIPHER_CTX_new)
#define EVP_EncryptFinal_ex OPENSSL_FIND(EVP_EncryptFinal_ex)
#define EVP_EncryptInit_ex OPENSSL_FIND(EVP_EncryptInit_ex)
#define EVP_EncryptUpdate OPENSSL_FIND(EVP_EncryptUpdate)
#define EVP_aes_128_gcm OPENSSL_FIND(EVP_aes_128_gcm)
#define OPENSSL_cleanse OPENSSL_FIND(OPENSSL_cleanse)
#define OPENSSL_init_ssl OPENSSL_FIND(OPENSSL_init_ssl)
#define SHA256 OPENSSL_FIND(SHA256)
#define SSL_CTX_ctrl OPENSSL_FIND(SSL_CTX_ctrl)
#define SSL_CTX_free OPENSSL_FIND(SSL_CTX_free)
#define SSL_CTX_get_ex_data OPENSSL_FIND(SSL_CTX_get_ex_data)
#define SSL_CTX_new OPENSSL_FIND(SSL_CTX_new)
#define SSL_CTX_set_ciphersuites OPENSSL_FIND(SSL_CTX_set_ciphersuites)
#define SSL_CTX_set_ex_data OPENSSL_FIND(SSL_CTX_set_ex_data)
#define SSL_CTX_set_num_tickets OPENSSL_FIND(SSL_CTX_set_num_tickets)
#define SSL_CTX_set_psk_client_callback                                        \
    OPENSSL_FIND(SSL_CTX_set_psk_client_callback)
#define SSL_CTX_set_psk_server_callback                                        \
    OPENSSL_FIND(SSL_CTX_set_psk_server_callback)
#define SSL_ctrl OPENSSL_FIND(SSL_ctrl)
#define SSL_free OPENSSL_FIND(SSL_free)
#define SSL_get_SSL_CTX OPENSSL_FIND(SSL_get_SSL_CTX)
#define SSL_get_error OPENSSL_FIND(SSL_get_error)
#define SSL_get_ex_data OPENSSL_FIND(SSL_get_ex_data)
#define SSL_get_rbio OPENSSL_FIND(SSL_get_rbio)
#define SSL_has_pending OPENSSL_FIND(SSL_has_pending)
#define SSL_is_init_finished OPENSSL_FIND(SSL_is_init_finished)
#define SSL_new OPENSSL_FIND(SSL_new)
#define SSL_read OPENSSL_FIND(SSL_read)
#define SSL_session_reused OPENSSL_FIND(SSL_session_reused)
#define SSL_set_accept_state OPENSSL_FIND(SSL_set_accept_state)
#define SSL_set_bio OPENSSL_FIND(SSL_set_bio)
#define SSL_set_connect_state OPENSSL_FIND(SSL_set_connect_state)
#define SSL_set_default_read_buffer_len                                        \
    OPENSSL_FIND(SSL_set_default_read_buffer_len)
#define SSL_set_ex_data OPENSSL_FIND(SSL_set_ex_data)
#define SSL_set_read_ahead OPENSSL_FIND(SSL_set_read_ahead)
#define SSL_set_verify OPENSSL_FIND(SSL_set_verify)
#define SSL_want OPENSSL_FIND(SSL_want)
#define SSL_write OPENSSL_FIND(SSL_write)
#define TLS_method OPENSSL_FIND(TLS_method)

#endif
#endif
