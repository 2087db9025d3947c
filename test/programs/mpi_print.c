/* mpi_print lines COUNT | copy FILE | hang | die
 *
 * Every rank writes to standard output through stdio, and never flushes it.
 *
 *     lines COUNT  print so many lines of 64 bytes
 *     copy FILE    the last rank copies the file
 *     hang         print "before RANK", and wait for ever
 *     die          print 100 lines; rank 0 then kills itself
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void print_lines(int count)
{
    for (int i = 0; i < count; i++)
        printf("%063d\n", i);
}

static void copy_file(const char *path)
{
    FILE *file = fopen(path, "r");
    char block[1 << 16];
    size_t length = 0;

    while (file && (length = fread(block, 1, sizeof(block), file)) > 0)
        fwrite(block, 1, length, stdout);
    if (file)
        fclose(file);
}

int main(int argc, char **argv)
{
    int rank = 0;
    int size = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(argv[1], "lines") == 0) {
        print_lines((int)strtol(argv[2], NULL, 10));
    } else if (strcmp(argv[1], "copy") == 0 && rank == size - 1) {
        copy_file(argv[2]);
    } else if (strcmp(argv[1], "hang") == 0) {
        printf("before %d\n", rank);
        pause();
    } else if (strcmp(argv[1], "die") == 0) {
        print_lines(100);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            raise(SIGKILL);
        pause();
    }
    MPI_Finalize();
    return 0;
}
