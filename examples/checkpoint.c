/* checkpoint STEPS: an MPI program that survives eviction.  It adds up 1, 2, 3
 * and so on, one number per rank per step.
 *
 * Every so often, each rank writes its own restart file and exits with
 * checkpoint.sub's checkpoint_exit_code.  HTCondor then saves the files and
 * starts the program again.  After an eviction, it starts the program on any
 * hosts, with the files that it saved last. */
#include <errno.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { STEPS_BETWEEN_CHECKPOINTS = 20, CHECKPOINT_EXIT_CODE = 85 };

struct state {
    long step;
    long sum; /* of this rank's numbers */
};

static _Noreturn void give_up(const char *path)
{
    fprintf(stderr, "checkpoint: %s: %s\n", path,
            errno ? strerror(errno) : "not a restart file");
    exit(EXIT_FAILURE); /* the launcher ends the other ranks */
}

static void load(const char *path, struct state *state)
{
    FILE *file = fopen(path, "rb");

    if (!file && errno == ENOENT)
        return;
    if (!file)
        give_up(path);
    errno = 0;
    if (fread(state, sizeof(*state), 1, file) != 1)
        give_up(path);
    fclose(file);
}

static void save(const char *path, const struct state *state)
{
    FILE *file = fopen(path, "wb");

    if (!file || fwrite(state, sizeof(*state), 1, file) != 1 ||
        fclose(file) != 0)
        give_up(path);
}

static void advance(struct state *state, int rank, int size)
{
    const struct timespec work = {.tv_nsec = 100000000};

    nanosleep(&work, NULL);
    state->sum += state->step * size + rank + 1;
    state->step++;
}

static int run(long steps)
{
    struct state state = {0};
    char path[FILENAME_MAX];
    long sum = 0;
    int rank = 0;
    int size = 0;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    snprintf(path, sizeof(path), "restart.%d", rank);
    load(path, &state);
    for (int i = 0; i < STEPS_BETWEEN_CHECKPOINTS && state.step < steps; i++)
        advance(&state, rank, size);
    save(path, &state);
    MPI_Reduce(&state.sum, &sum, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("after step %ld, the sum is %ld\n", state.step, sum);
    return state.step < steps ? CHECKPOINT_EXIT_CODE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: checkpoint STEPS\n");
        return EXIT_FAILURE;
    }
    MPI_Init(&argc, &argv);
    int status = run(strtol(argv[1], NULL, 10));
    MPI_Finalize();
    return status;
}
