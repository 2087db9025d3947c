/* Measures start-up time.  Each rank prints the time of day, in microseconds,
 * at the end of the first MPI_Allreduce. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
    struct timespec now;
    int count = 0;
    int size = 0;

    MPI_Init(&argc, &argv);
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    timespec_get(&now, TIME_UTC);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (count == size)
        printf("%lld%06ld %d\n", (long long)now.tv_sec, now.tv_nsec / 1000,
               size);
    MPI_Finalize();
    return 0;
}
