#include "base/openssl.h"

#include <dlfcn.h>
#include <unistd.h>

#include "base/log.h"

#ifdef OPENSSL_IS_LINKED

int openssl_load(struct error *error)
{
    return 0;
}

#else

#define TEXT_OF(word) #word
#define EXPANDED_TEXT_OF(macro) TEXT_OF(macro)

/* This is the library that belongs to the headers.  It loads libcrypto. */
#ifdef OPENSSL_SHLIB_VERSION
#define LIBRARY "libssl.so." EXPANDED_TEXT_OF(OPENSSL_SHLIB_VERSION)
#else
#define LIBRARY "libssl.so." SHLIB_VERSION_NUMBER
#endif

static int openssl_set_error(struct error *error)
{
    error_set(error, "cannot load OpenSSL: %s", dlerror());
    return error_set_hint(error, "install " LIBRARY " on this host, or use the "
                                 "portable build, which contains it");
}

int openssl_load(struct error *error)
{
    return dlopen(LIBRARY, RTLD_LAZY) ? 0 : openssl_set_error(error);
}

void *openssl_find(const char *name, void *_Atomic *cache)
{
    void *function = *cache;
    struct error error;

    if (function)
        return function;
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    function = library ? dlsym(library, name) : NULL;
    if (!function) {
        openssl_set_error(&error);
        log_error(&error);
        _exit(error.status);
    }
    *cache = function;
    return function;
}

#endif
