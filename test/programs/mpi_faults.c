/* mpi_faults [NAME=VALUE]...
 *
 * One rank, the culprit, fails while the others need it.
 *
 *   culprit=RANK   the last rank by default
 *   fault=         segv, assert, kill, exit, abort (MPI_Abort), badrank (a
 *                  fatal MPI error), hang or none
 *   code=N         the status of exit, or the code of abort; 0 by default
 *   at=            before, init, run (the default) or finalized; abort and
 *                  badrank need run
 *   step=N         how far MPI_Init gets for at=init; see read_or_fail()
 *   delay=MS       how long the culprit waits before its fault
 *   answer=CODE    the others answer an MPI error with MPI_Abort(CODE)
 *   others=        where the others wait for the culprit: allreduce (the
 *                  default), barrier, recv or finalize; or how they work
 *                  without it: compute, sleep, nap, write, thread, poll,
 *                  pingpong or reduce
 *   seconds=N      how long they work, before they print "finished RANK"
 *   then=exit      they then exit, instead of calling MPI_Finalize */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char **arguments;
static volatile sig_atomic_t is_failing_in_init;
static volatile sig_atomic_t is_time_up;

static const char *setting(const char *name, const char *fallback)
{
    size_t length = strlen(name);

    for (char **word = arguments; *word; word++) {
        if (strncmp(*word, name, length) == 0 && (*word)[length] == '=')
            return *word + length + 1;
    }
    return fallback;
}

static int to_int(const char *text)
{
    return text ? (int)strtol(text, NULL, 10) : -1;
}

static bool is(const char *text, const char *other)
{
    return strcmp(text, other) == 0;
}

static void fail(void)
{
    const char *fault = setting("fault", "none");
    int code = to_int(setting("code", "0"));

    usleep(1000 * (useconds_t)to_int(setting("delay", "0")));
    if (is(fault, "segv"))
        raise(SIGSEGV);
    if (is(fault, "assert"))
        abort();
    if (is(fault, "kill"))
        raise(SIGKILL);
    /* Exit handlers could wait for the thread of PMIx that is running this. */
    if (is(fault, "exit") && is_failing_in_init)
        _exit(code);
    if (is(fault, "exit"))
        exit(code);
    if (is(fault, "abort"))
        MPI_Abort(MPI_COMM_WORLD, code);
    if (is(fault, "badrank"))
        MPI_Send(&code, 1, MPI_INT, 1 << 20, 0, MPI_COMM_WORLD);
    while (is(fault, "hang"))
        pause();
}

/* Fail on a reply from the launcher.  Step 0 is the first reply.  The later
 * steps are the ends of PMI-1's barriers, or PMIx's replies, which take two
 * reads each.  If MPI_Init has too few steps, the culprit fails as soon as it
 * returns. */
static ssize_t read_or_fail(int fd, void *bytes, size_t size)
{
    static int halves;
    ssize_t length = syscall(SYS_read, fd, bytes, size);
    struct stat file;

    if (length <= 0 || fstat(fd, &file) < 0 || !S_ISSOCK(file.st_mode))
        return length;
    if (fd != to_int(getenv("PMI_FD")))
        halves++;
    else if (memmem(bytes, (size_t)length, "barrier_out", 11))
        halves += 2;
    if (halves >= 2 * to_int(setting("step", "1")))
        fail();
    return length;
}

/* This replaces the C library's function for the MPI's libraries too.  It is
 * optimized into a jump, so that the other ranks' stacks look as usual. */
/* NOLINTNEXTLINE(*-unknown-attributes,readability-inconsistent-*) */
__attribute__((optimize("O2"))) ssize_t read(int fd, void *bytes, size_t size)
{
    if (is_failing_in_init)
        return read_or_fail(fd, bytes, size);
    return syscall(SYS_read, fd, bytes, size);
}

static void check(int rc)
{
    if (rc != MPI_SUCCESS)
        MPI_Abort(MPI_COMM_WORLD, to_int(setting("answer", "1")));
}

static int maximum(int value, MPI_Comm comm)
{
    int result = 0;

    check(MPI_Allreduce(&value, &result, 1, MPI_INT, MPI_MAX, comm));
    return result;
}

static void on_alarm(int signo)
{
    is_time_up = 1;
}

static void *compute_then_send(void *comm)
{
    int rank = 0;

    while (!is_time_up)
        continue;
    MPI_Comm_rank(*(MPI_Comm *)comm, &rank);
    check(MPI_Send(NULL, 0, MPI_INT, rank, 0, *(MPI_Comm *)comm));
    return NULL;
}

static void wait_for_thread(MPI_Comm comm)
{
    pthread_t thread;

    pthread_create(&thread, NULL, compute_then_send, &comm);
    check(
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE));
    pthread_join(thread, NULL);
}

/* Pass a word round COMM until its first rank says that the time is up. */
static void pass_round(MPI_Comm comm)
{
    int rank = 0;
    int size = 0;

    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    for (int stop = 0; !stop;) {
        stop = is_time_up;
        if (rank == 0)
            check(MPI_Send(&stop, 1, MPI_INT, 1 % size, 0, comm));
        check(MPI_Recv(&stop, 1, MPI_INT, (rank + size - 1) % size, 0, comm,
                       MPI_STATUS_IGNORE));
        if (rank > 0)
            check(MPI_Send(&stop, 1, MPI_INT, (rank + 1) % size, 0, comm));
    }
}

/* Only the polling loop has a counter, which makes progress easy to see.  With
 * none, that loop would look the same as one call that never returns. */
static void work(const char *how, MPI_Comm comm)
{
    FILE *null = fopen("/dev/null", "w");
    int flag = 0;

    signal(SIGALRM, on_alarm);
    alarm((unsigned)to_int(setting("seconds", "5")));
    if (is(how, "thread"))
        wait_for_thread(comm);
    else if (is(how, "pingpong"))
        pass_round(comm);
    else if (is(how, "reduce"))
        while (!maximum(is_time_up, comm))
            continue;
    else if (is(how, "poll"))
        for (volatile unsigned count = 0; !is_time_up; count++)
            MPI_Iprobe(MPI_ANY_SOURCE, 0, comm, &flag, MPI_STATUS_IGNORE);
    else if (is(how, "write"))
        while (!is_time_up)
            fputs("a line\n", null);
    else if (is(how, "compute"))
        while (!is_time_up)
            continue;
    else
        while (!is_time_up)
            usleep(is(how, "nap") ? 100 : 999999);
    fclose(null);
}

static void survive(int rank, int culprit, MPI_Comm others)
{
    const char *how = setting("others", "allreduce");

    if (is(how, "allreduce")) {
        maximum(0, MPI_COMM_WORLD);
    } else if (is(how, "barrier")) {
        check(MPI_Barrier(MPI_COMM_WORLD));
    } else if (is(how, "recv")) {
        check(MPI_Recv(NULL, 0, MPI_INT, culprit, 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE));
    } else if (!is(how, "finalize")) {
        work(how, others);
        printf("finished %d\n", rank);
        fflush(stdout);
        if (is(setting("then", ""), "exit"))
            _exit(0);
    }
}

int main(int argc, char **argv)
{
    arguments = argv;
    const char *at = setting("at", "run");
    int rank = to_int(getenv("PCL_RANK"));
    int culprit = to_int(setting("culprit", NULL));
    bool has_threads = is(setting("others", ""), "thread");
    MPI_Comm others = MPI_COMM_NULL;
    int level = 0;

    if (culprit < 0)
        culprit = to_int(getenv("PCL_SIZE")) - 1;
    if (rank == culprit && is(at, "before"))
        fail();
    is_failing_in_init = rank == culprit && is(at, "init");
    MPI_Init_thread(&argc, &argv,
                    has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &level);
    if (is_failing_in_init)
        fail();
    if (rank != culprit && setting("answer", NULL))
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    check(MPI_Comm_split(MPI_COMM_WORLD, rank == culprit, 0, &others));
    check(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == culprit && is(at, "run"))
        fail();
    survive(rank, culprit, others);
    MPI_Finalize();
    if (rank == culprit && is(at, "finalized"))
        fail();
    return 0;
}
