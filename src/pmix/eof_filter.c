/* The C library's checked read() is an inline function. */
#undef _FORTIFY_SOURCE

#include "pmix/eof_filter.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pmix/accept_filter.h"

typedef ssize_t (*read_f)(int fd, void *buf, size_t nbytes);

/* These are global because read() has no argument for them. */
static _Atomic(pthread_t) filtered_thread;
static _Atomic(read_f) next_read;

void eof_filter_enable(void)
{
    filtered_thread = pthread_self();
}

void eof_filter_disable(void)
{
    filtered_thread = 0;
}

static bool eof_is_hidden(int fd)
{
    struct stat status;

    return pthread_equal(filtered_thread, pthread_self()) &&
           fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode);
}

/* Replaces the C library's read(), for the whole launcher.  It calls the next
 * definition and not the kernel, so that a sanitizer still sees the call. */
ssize_t read(int fd, void *buf, size_t nbytes)
{
    if (!next_read)
        next_read = __extension__(read_f) dlsym(RTLD_NEXT, "read");
    ssize_t got = next_read(fd, buf, nbytes);

    if (got > 0 && (size_t)got == nbytes)
        accept_filter_note_read(fd, nbytes);
    if (got > 0 || !eof_is_hidden(fd))
        return got;
    errno = EAGAIN;
    return -1;
}
