/* sweep INTERVALS FILE: estimates pi by the midpoint rule.  The last rank,
 * which may be on any host, writes the error to FILE. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const double pi = 3.14159265358979323846;

static int report(const char *path, long intervals, double estimate)
{
    FILE *file = fopen(path, "w");

    if (!file || fprintf(file, "%ld %.2e\n", intervals, estimate - pi) < 0 ||
        fclose(file) != 0) {
        perror(path);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    double sum = 0;
    int rank = 0;
    int size = 0;

    if (argc != 3) {
        fprintf(stderr, "usage: sweep INTERVALS FILE\n");
        return EXIT_FAILURE;
    }
    long intervals = strtol(argv[1], NULL, 10);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (long i = rank; i < intervals; i += size) {
        double x = ((double)i + 0.5) / (double)intervals;

        sum += 4 / (1 + x * x) / (double)intervals;
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return rank == size - 1 ? report(argv[2], intervals, sum) : EXIT_SUCCESS;
}
