/* checkpoint FILE STEPS: an MPI program that survives eviction.  It adds up
 * 1, 2, 3 and so on, one number per rank per step, and resumes from the
 * checkpoint FILE if that exists.
 *
 * When any slot is evicted, every rank gets SIGTERM and has the --grace period
 * to save its work, while MPI still works.  A host can also fail without
 * warning, so the work is saved every few steps too. */
#include <errno.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STEPS_BETWEEN_SAVES = 10, RUN_AGAIN = 75 };

struct state {
    long step;
    long sum;
};

static volatile sig_atomic_t is_signalled;

static void note_signal(int number)
{
    is_signalled = 1;
}

static _Noreturn void give_up(const char *path)
{
    fprintf(stderr, "checkpoint: %s: %s\n", path,
            errno ? strerror(errno) : "not a checkpoint");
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
    printf("resumed after step %ld\n", state->step);
}

/* Write a temporary file and rename it, so that a complete checkpoint remains
 * even if the rank is killed while it writes. */
static void save(const char *path, const struct state *state)
{
    char draft[FILENAME_MAX];

    snprintf(draft, sizeof(draft), "%s.new", path);
    FILE *file = fopen(draft, "wb");
    if (!file || fwrite(state, sizeof(*state), 1, file) != 1 ||
        fflush(file) != 0 || fsync(fileno(file)) != 0 || fclose(file) != 0 ||
        rename(draft, path) != 0)
        give_up(path);
}

static void advance(struct state *state, int rank, int size)
{
    const struct timespec work = {.tv_nsec = 100000000};
    long number = state->step * size + rank + 1;

    nanosleep(&work, NULL);
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    state->sum += number;
    state->step++;
}

/* The signal reaches the ranks at different times, so they must agree on the
 * step at which to stop. */
static int must_stop(void)
{
    int stop = is_signalled;

    MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    return stop;
}

static int run(const char *path, long steps)
{
    struct state state = {0};
    int rank = 0;
    int size = 0;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0)
        load(path, &state);
    MPI_Bcast(&state, sizeof(state), MPI_BYTE, 0, MPI_COMM_WORLD);
    while (state.step < steps && !must_stop()) {
        advance(&state, rank, size);
        if (rank == 0 && state.step % STEPS_BETWEEN_SAVES == 0)
            save(path, &state);
    }
    if (rank == 0) {
        save(path, &state);
        printf("%s after step %ld, with the sum %ld\n",
               state.step < steps ? "stopped" : "finished", state.step,
               state.sum);
    }
    return state.step < steps ? RUN_AGAIN : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct sigaction action = {.sa_handler = note_signal,
                               .sa_flags = SA_RESTART};

    if (argc != 3) {
        fprintf(stderr, "usage: checkpoint FILE STEPS\n");
        return EXIT_FAILURE;
    }
    sigaction(SIGTERM, &action, NULL);
    MPI_Init(&argc, &argv);
    int status = run(argv[1], strtol(argv[2], NULL, 10));
    MPI_Finalize();
    return status;
}
