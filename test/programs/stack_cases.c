/* Ranks whose stacks are hard to take, or that notice if taking them does harm.
 * Each creates the file ready.RANK, and exits with status 0 only if unharmed.
 *
 *     recurse      calls itself 20,000 times for each rank, and waits for "go"
 *     threads      waits for three threads, which wait for the file "go"
 *     epoll        waits in epoll_wait() for the FIFO "fifo"
 *     vfork        sleeps uninterruptibly until the file "go" exists
 *     signals      counts the signals that a child queues until "go" exists
 *     spin         calls short functions, one in libc, until "go" exists
 *     private      forbids tracing, and waits for "go"
 *     seccomp ...  runs a command that is killed if it calls ptrace()
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t received;
static volatile sig_atomic_t sent = -1;

static int own_rank(void)
{
    const char *rank = getenv("PCL_RANK");

    return rank ? (int)strtol(rank, NULL, 10) : 0;
}

static void announce(void)
{
    char path[32];

    snprintf(path, sizeof(path), "ready.%d", own_rank());
    close(open(path, O_WRONLY | O_CREAT, 0600));
}

static void *await_go(void *arg)
{
    while (access("go", F_OK) < 0)
        poll(NULL, 0, 200);
    return arg;
}

static inline __attribute__((always_inline)) void reach_bottom(void)
{
    announce();
    await_go(NULL);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int recurse(int depth)
{
    if (depth > 0)
        return recurse(depth - 1);
    reach_bottom();
    return 0;
}

static int run_threads(void)
{
    pthread_t threads[3];

    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, await_go, NULL);
    announce();
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int run_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int fd = epoll_create1(0);

    epoll_ctl(fd, EPOLL_CTL_ADD, open("fifo", O_RDWR), &event);
    announce();
    return epoll_wait(fd, &event, 1, -1) != 1;
}

static int run_vfork(void)
{
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    if (vfork() == 0) {
        reach_bottom();
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    return wait(NULL) < 0;
}

static void count_cb(int signo, siginfo_t *info, void *context)
{
    if (info->si_value.sival_int < 0)
        received++;
    else
        sent = info->si_value.sival_int;
}

/* The last signal says how many came before it. */
static int run_signals(void)
{
    pid_t parent = getpid();
    int count = 0;

    sigaction(
        SIGRTMIN,
        &(struct sigaction){.sa_sigaction = count_cb, .sa_flags = SA_SIGINFO},
        NULL);
    if (fork() == 0) {
        announce();
        while (access("go", F_OK) < 0)
            count += sigqueue(parent, SIGRTMIN, (union sigval){-1}) == 0;
        while (sigqueue(parent, SIGRTMIN, (union sigval){count}) < 0)
            continue;
        _exit(0);
    }
    while (sent < 0)
        continue;
    printf("received %d of %d signals\n", received, sent);
    return received != sent;
}

/* A leaf function may keep its caller's registers below the stack pointer.
 * This needs the frame pointer of an unoptimized build. */
static int use_red_zone(void)
{
#ifdef __x86_64__
    __asm__ volatile(".cfi_remember_state\n"
                     "mov (%%rbp), %%rax; mov %%rax, -16(%%rbp)\n"
                     ".cfi_offset %%rbp, -32\n"
                     "mov $3, %%ecx; 1: loop 1b\n"
                     ".cfi_restore_state" ::
                         : "rax", "rcx");
#endif
    return 0;
}

/* This overwrites the register that use_red_zone() has saved. */
static int clear_stack(void)
{
    volatile long words[] = {0, 0, 0, 0, 0, 0};

    return (int)words[0];
}

/* Some of the time goes to the procedure linkage table. */
static int run_spin(void)
{
    const char *volatile empty = "";
    size_t sum = 0;

    announce();
    while (access("go", F_OK) < 0) {
        for (int i = 0; i < 100000; i++)
            sum += strlen(empty) + strlen(empty) + (size_t)use_red_zone() +
                   (size_t)clear_stack();
    }
    return sum != 0;
}

static int run_seccomp(char **command)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){4, rules}) == 0)
        execvp(command[0], command);
    return 1;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    if (strcmp(name, "recurse") == 0)
        return recurse(20000 * (own_rank() + 1));
    if (strcmp(name, "threads") == 0)
        return run_threads();
    if (strcmp(name, "epoll") == 0)
        return run_epoll();
    if (strcmp(name, "vfork") == 0)
        return run_vfork();
    if (strcmp(name, "signals") == 0)
        return run_signals();
    if (strcmp(name, "spin") == 0)
        return run_spin();
    if (strcmp(name, "seccomp") == 0)
        return run_seccomp(argv + 2);
    if (strcmp(name, "private") != 0)
        return 2;
    prctl(PR_SET_DUMPABLE, 0);
    reach_bottom();
    return 0;
}
