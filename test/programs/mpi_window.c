/* Under MPI_THREAD_MULTIPLE, each rank puts its number in its neighbour's
 * window, and prints what it received. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int provided;
    int rank;
    int size;
    int received = -1;
    MPI_Win window;

    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    if (provided != MPI_THREAD_MULTIPLE)
        MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_create(&received, sizeof(received), sizeof(received), MPI_INFO_NULL,
                   MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    printf("rank %d received %d\n", rank, received);
    MPI_Win_free(&window);
    MPI_Finalize();
    return 0;
}
