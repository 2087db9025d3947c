#include "base/alloc.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/exit_status.h"

void alloc_tune(void)
{
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    mallopt(M_ARENA_MAX, 1);
}

void alloc_prefault(void)
{
    enum { SIZE = 768 * 1024 };
    void *bytes = xcheck(malloc(SIZE));

    explicit_bzero(bytes, SIZE);
    free(bytes);
}

void alloc_trim(void)
{
    malloc_trim(0);
}

void alloc_populate(char *start, size_t size)
{
    /* Linux before 5.14 rejects this advice, and older headers lack it. */
    enum { POPULATE_WRITE = 23, POPULATE_MIN = 512 * 1024 };
    size_t ahead = (uintptr_t)start % (uintptr_t)getpagesize();

    if (size >= POPULATE_MIN)
        madvise(start - ahead, size + ahead, POPULATE_WRITE);
}

void *xcheck(void *allocated)
{
    if (!allocated) {
        fputs(PACKAGE_NAME ": out of memory; raise request_memory or "
                           "'ulimit -v'\n",
              stderr);
        _exit(STATUS_LAUNCH_FAILED);
    }
    return allocated;
}

void *xcalloc(size_t count, size_t size)
{
    return xcheck(calloc(count ? count : 1, size));
}

void *xcalloc_sparse(size_t count, size_t size)
{
    size_t page = (size_t)getpagesize();
    char *table = xcalloc(count, size);
    size_t head = -(uintptr_t)table % page;

    if (count * size >= head + page)
        madvise(table + head, (count * size - head) / page * page,
                MADV_DONTNEED);
    return table;
}

void *xrealloc(void *old, size_t count, size_t size)
{
    return xcheck(reallocarray(old, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
    return xcheck(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return xcheck(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;

    return xcheck(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}
