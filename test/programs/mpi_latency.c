/* mpi_latency [BYTES]
 *
 * Prints the one-way time of a message (8 bytes) between ranks 0 and 1, in
 * microseconds: the median of many batches of round trips. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 51 };

static int times_compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

static double time_batch(int rank, char *ball, int bytes)
{
    int turns = bytes < 4096 ? 2000 : 20;
    double start = MPI_Wtime();

    for (int turn = 0; turn < turns; turn++) {
        if (turn % 2 == rank)
            MPI_Send(ball, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(ball, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    return (MPI_Wtime() - start) / turns;
}

int main(int argc, char **argv)
{
    double times[BATCHES] = {0};
    int bytes = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 8;
    char *ball = calloc((size_t)bytes, 1);
    int rank = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < BATCHES && rank < 2; i++)
        times[i] = time_batch(rank, ball, bytes);
    free(ball);
    qsort(times, BATCHES, sizeof(double), times_compare);
    if (rank == 0)
        printf("%.3f\n", times[BATCHES / 2] * 1e6);
    MPI_Finalize();
    return 0;
}
