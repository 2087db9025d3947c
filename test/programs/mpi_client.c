/* mpi_client [COMMAND | leave]
 *
 * The ranks allocate a shared window, and print "RANK ok" after finalizing.  In
 * between, the last rank runs the shell COMMAND, in which $PPID is the rank; or
 * all ranks leave without finalizing. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank = 0;
    int size = 0;
    void *base = NULL;
    MPI_Win window;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_allocate_shared(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                            &window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1 && strcmp(argv[1], "leave") == 0)
        return 0;
    if (argc > 1 && rank == size - 1)
        system(argv[1]); /* NOLINT(cert-env33-c) */
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    MPI_Finalize();
    printf("%d ok\n", rank);
    return 0;
}
