/* Each rank prints its slot, its host and the result of an MPI_Allreduce. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const char *slot = getenv("PCL_SLOT");
    char host[MPI_MAX_PROCESSOR_NAME];
    int length = 0;
    int rank = 0;
    int size = 0;
    int sum = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d, in slot %s on %s; the ranks sum to %d\n", rank, size,
           slot ? slot : "?", host, sum);
    MPI_Finalize();
    return 0;
}
