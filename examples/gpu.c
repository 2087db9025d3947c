/* Each rank prints the GPU that CUDA would give it as device 0.  A CUDA program
 * needs no code to choose one. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    const char *gpu = getenv("CUDA_VISIBLE_DEVICES");
    char host[MPI_MAX_PROCESSOR_NAME];
    int length = 0;
    int rank = 0;
    int size = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    printf("rank %d of %d on %s has %s\n", rank, size, host,
           gpu ? gpu : "no GPU of its own");
    MPI_Finalize();
    return 0;
}
