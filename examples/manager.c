/* manager COUNT: distributes the numbers 1 to COUNT to the other ranks, which
 * run worker.c, and sums the squares that they return. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    long next = 1;
    long sum = 0;
    int size = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* Reply to each result with the next task, or with 0 when none is left. */
    for (int working = size - 1; working > 0;) {
        long task = next <= count ? next++ : 0;
        long answer = 0;
        MPI_Status from;

        MPI_Recv(&answer, 1, MPI_LONG, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
                 &from);
        MPI_Send(&task, 1, MPI_LONG, from.MPI_SOURCE, 0, MPI_COMM_WORLD);
        sum += answer;
        if (task == 0)
            working--;
    }
    printf("%d workers squared %ld numbers; the sum is %ld\n", size - 1,
           next - 1, sum);
    MPI_Finalize();
    return 0;
}
