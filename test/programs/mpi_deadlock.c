/* Deadlocks: the rank in the first argument receives a message that is never
 * sent, while the others wait in a barrier.  Each rank first prints a line that
 * it does not flush, and then creates the file ready.RANK, in the directory of
 * the second argument.  Tests find the two calls by their comments. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void announce(const char *directory, int rank)
{
    char path[4096];

    printf("rank %d is about to wait\n", rank);
    snprintf(path, sizeof(path), "%s/ready.%d", directory, rank);
    FILE *file = fopen(path, "w");
    if (file)
        fclose(file);
}

static int receive_halo(void)
{
    int halo = 0;
    MPI_Status status;

    MPI_Recv(&halo, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &status); /* odd */
    return halo;
}

int main(int argc, char **argv)
{
    int rank = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    announce(argc > 2 ? argv[2] : ".", rank);
    if (argc > 1 && rank == strtol(argv[1], NULL, 10))
        printf("%d\n", receive_halo());
    MPI_Barrier(MPI_COMM_WORLD); /* others */
    MPI_Finalize();
    return 0;
}
