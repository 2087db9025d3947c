/* Squares the numbers that rank 0, which runs manager.c, hands out. */
#include <mpi.h>

int main(int argc, char **argv)
{
    long task = 0;

    MPI_Init(&argc, &argv);
    do {
        long answer = task * task;

        MPI_Sendrecv(&answer, 1, MPI_LONG, 0, 0, &task, 1, MPI_LONG, 0, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } while (task != 0);
    MPI_Finalize();
    return 0;
}
