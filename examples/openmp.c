/* Every thread of every rank integrates a part of 4 / (1 + x^2). */
#include <mpi.h>
#include <stdio.h>

enum { STRIPS = 1000000 };

static int count_threads(void)
{
    int threads = 0;

#pragma omp parallel reduction(+ : threads)
    threads++;
    return threads;
}

static double integrate(int rank, int size)
{
    double area = 0;

#pragma omp parallel for reduction(+ : area)
    for (int strip = rank; strip < STRIPS; strip += size) {
        double x = (strip + 0.5) / STRIPS;

        area += 4 / (1 + x * x) / STRIPS;
    }
    return area;
}

int main(int argc, char **argv)
{
    int provided = 0;
    int rank = 0;
    int size = 0;
    double pi = 0;

    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("rank %d of %d has %d threads\n", rank, size, count_threads());

    double area = integrate(rank, size);
    MPI_Reduce(&area, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("pi is %.9f\n", pi);
    MPI_Finalize();
    return 0;
}
