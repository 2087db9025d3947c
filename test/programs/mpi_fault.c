/* mpi_fault FAULTY_RANK FAULT [CODE]
 *
 * Every rank exchanges data with every other and prints "ready RANK".  Then
 * FAULTY_RANK fails as FAULT specifies, while the others wait in a barrier.
 *
 *     segv, exit CODE, abort CODE, hang
 *     late CODE    all ranks finalize; FAULTY_RANK exits with CODE, and the
 *                  others print "finished RANK" once a file named "go" exists
 *     checkpoint   on SIGTERM, all ranks compute a sum, finalize and print it
 */
#include <mpi.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t is_terminated;

static void on_terminate(int signo)
{
    is_terminated = 1;
}

/* A barrier that sleeps, since there may be far more ranks than cores. */
static void barrier(void)
{
    MPI_Request request;
    int done = 0;

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        poll(NULL, 0, 1);
}

static void connect_all(int size)
{
    int *out = calloc((size_t)size, sizeof(int));
    int *in = calloc((size_t)size, sizeof(int));

    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
    free(out);
    free(in);
}

static int checkpoint(int rank)
{
    int count = 0;

    while (!is_terminated)
        poll(NULL, 0, 5);
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    printf("checkpoint %d of %d\n", rank, count);
    return 0;
}

static int finish_late(int rank, int faulty_rank, int code)
{
    MPI_Finalize();
    if (rank == faulty_rank)
        return code;
    while (access("go", F_OK) < 0)
        poll(NULL, 0, 5);
    printf("finished %d\n", rank);
    return 0;
}

static void inject_fault(const char *fault, int code)
{
    fprintf(stderr, "about to fail");
    if (strcmp(fault, "segv") == 0) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    if (strcmp(fault, "abort") == 0)
        MPI_Abort(MPI_COMM_WORLD, code);
    while (strcmp(fault, "hang") == 0)
        pause();
    exit(code);
}

int main(int argc, char **argv)
{
    int faulty_rank = (int)strtol(argv[1], NULL, 10);
    const char *fault = argv[2];
    int code = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
    int rank = 0;
    int size = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(fault, "checkpoint") == 0)
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_terminate},
                  NULL);
    connect_all(size);
    printf("ready %d\n", rank);
    fflush(stdout);
    barrier();
    if (strcmp(fault, "checkpoint") == 0)
        return checkpoint(rank);
    if (strcmp(fault, "late") == 0)
        return finish_late(rank, faulty_rank, code);
    if (rank == faulty_rank)
        inject_fault(fault, code);
    barrier();
    MPI_Finalize();
    return 0;
}
