/* A library for LD_PRELOAD.  The first rank that is about to remove a file of
 * MPICH's from /dev/shm for the DIE_AT'th time runs the shell
 * command DIE_COMMAND, in which $PPID is the rank, and then waits for ever. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int unlink(const char *name)
{
    static long count;
    const char *at = getenv("DIE_AT");

    if (at && strstr(name, "/mpich_") && ++count == strtol(at, NULL, 10)) {
        system(getenv("DIE_COMMAND")); /* NOLINT(cert-env33-c) */
        for (;;)
            pause();
    }
    return unlinkat(AT_FDCWD, name, 0);
}

int shm_unlink(const char *name)
{
    char path[300];

    snprintf(path, sizeof(path), "/dev/shm/%s", name + (name[0] == '/'));
    return unlink(path);
}
