/* In the headers of old glibc, which conda-forge builds OpenPMIx with,
 * SOMAXCONN is 128.  Beyond that many waiting callers the kernel sends
 * SYN cookies and defers no accept, so serve/guard.c would take a rank that has
 * yet to send its greeting for a mute stranger.  This stands in front of the C
 * library's listen(), whose parameters it has, to ask for the kernel's limit.
 */
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int listen(int fd, int n)
{
    return (int)syscall(SYS_listen, fd, n == SOMAXCONN ? INT_MAX : n);
}
