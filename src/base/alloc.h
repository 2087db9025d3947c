/* Allocation that cannot fail.
 *
 * Without memory the launcher says so and exits 125 on the spot.  That is
 * safe anywhere: the keeper ends the ranks and removes our files, and the
 * other slots see the link close.  The caller frees every result.
 * Any thread. */
#ifndef PCL_BASE_ALLOC_H
#define PCL_BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(n, first) __attribute__((format(printf, n, first)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Have the allocator keep a few megabytes that are freed, since fences and
 * output would soon fault them in again.  Call it first. */
void alloc_tune(void);

/* Pass on the result of a library's allocator, or exit if it is NULL. */
NEVER_NULL void *xcheck(void *allocated);

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xrealloc(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

#endif
