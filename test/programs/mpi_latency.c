/* Prints the one-way time of an 8-byte message between ranks 0 and 1, in
 * microseconds: the median of many batches of round trips. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 51, TRIPS = 1000 };

static int times_compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

static double time_batch(int rank)
{
    double start = MPI_Wtime();
    double ball = 0;

    for (int turn = 0; turn < 2 * TRIPS; turn++) {
        if (turn % 2 == rank)
            MPI_Send(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
    return (MPI_Wtime() - start) / (2 * TRIPS);
}

int main(int argc, char **argv)
{
    double times[BATCHES] = {0};
    int rank = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < BATCHES && rank < 2; i++)
        times[i] = time_batch(rank);
    qsort(times, BATCHES, sizeof(double), times_compare);
    if (rank == 0)
        printf("%.3f\n", times[BATCHES / 2] * 1e6);
    MPI_Finalize();
    return 0;
}
