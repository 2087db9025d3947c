/* Checks collectives and, unless it has an argument, a shared window.  It
 * prints a line for each rank:
 *
 *     rank 2 of 7 app 0 slot 1 node-size 2 ok
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int passed, const char *what)
{
    if (!passed) {
        fprintf(stderr, "mpi_check: wrong %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 99);
    }
}

static void check_allreduce(int rank, int size)
{
    int sum = 0;

    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    check(sum == size * (size - 1) / 2, "Allreduce");
}

static void check_alltoall(int rank, int size)
{
    int *out = calloc((size_t)size, sizeof(int));
    int *in = calloc((size_t)size, sizeof(int));

    for (int peer = 0; peer < size; peer++)
        out[peer] = rank * size + peer;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
    for (int peer = 0; peer < size; peer++)
        check(in[peer] == peer * size + rank, "Alltoall");
    free(out);
    free(in);
}

/* Returns how many ranks share this one's node. */
static int check_shared_window(int rank)
{
    MPI_Comm node;
    MPI_Win window;
    int *mine = NULL;
    int size = 0;
    int expected = 0;
    int seen = 0;

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                        &node);
    MPI_Comm_size(node, &size);
    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, node,
                            &mine, &window);
    MPI_Win_fence(0, window);
    *mine = rank + 1;
    MPI_Win_fence(0, window);
    for (int peer = 0; peer < size; peer++) {
        MPI_Aint bytes = 0;
        int unit = 0;
        int *theirs = NULL;

        MPI_Win_shared_query(window, peer, &bytes, &unit, &theirs);
        seen += *theirs;
    }
    MPI_Allreduce(&(int){rank + 1}, &expected, 1, MPI_INT, MPI_SUM, node);
    check(seen == expected, "shared window");
    MPI_Win_free(&window);
    MPI_Comm_free(&node);
    return size;
}

int main(int argc, char **argv)
{
    const char *slot = getenv("PCL_SLOT");
    int *app = NULL;
    int has_app = 0;
    int rank = 0;
    int size = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &has_app);
    check_allreduce(rank, size);
    check_alltoall(rank, size);
    int node_size = argc > 1 ? 0 : check_shared_window(rank);
    printf("rank %d of %d app %d slot %s node-size %d ok\n", rank, size,
           has_app ? *app : -1, slot ? slot : "none", node_size);
    MPI_Finalize();
    return 0;
}
