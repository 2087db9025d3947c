/* Memory allocation that never returns NULL.
 *
 * When memory runs out, the launcher prints a message and exits at once with
 * status 125.  That is safe anywhere: the watchdog process kills the ranks and
 * removes our files, and the job's other launchers see the connection close.
 * The caller frees every result.  All functions are thread-safe. */
#ifndef PCL_BASE_ALLOC_H
#define PCL_BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(n, first) __attribute__((format(printf, n, first)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Make malloc() keep a few megabytes of freed memory, because fences and output
 * would soon fault those pages in again, and make all threads share one heap,
 * because setting up another costs more than the threads ever contend.  Call
 * this at start-up. */
void alloc_tune(void);

/* Fault in about as much heap as a small job needs.  This shortens the start-up
 * of a launcher that would otherwise be idle. */
void alloc_prefault(void);

/* Return the heap's unused pages to the kernel. */
void alloc_trim(void);

/* Fault in the SIZE allocated bytes at START, which the caller is about to
 * fill, if they are many.  That takes a third less time than page by page. */
void alloc_populate(char *start, size_t size);

/* Return ALLOCATED, the result of a library's allocator, or exit if it is
 * NULL. */
NEVER_NULL void *xcheck(void *allocated);

NEVER_NULL void *xcalloc(size_t count, size_t size);

/* As xcalloc(), for a table of which few entries are ever set.  Its other pages
 * take no memory. */
NEVER_NULL void *xcalloc_sparse(size_t count, size_t size);

NEVER_NULL void *xrealloc(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
NEVER_NULL char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

#endif
