/* mpi_resume STEPS MILLISECONDS [RANK STEP]...
 *
 * Computes a sum in STEPS steps of so many MILLISECONDS.  After each step every
 * rank saves its state as state/RANK.STEP, and removes the one that is two
 * steps old.  At the start the ranks resume from the last step that all have
 * saved. In attempt N of --restarts, the Nth RANK crashes in its STEP.
 *
 * Rank 0 prints "attempt N resumes at STEP", "step STEP" and "result SUM". */
#include <mpi.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MODULUS = 1000003, PATH_SIZE = 64 };

static int number_of(const char *text)
{
    return text ? (int)strtol(text, NULL, 10) : -1;
}

static const char *state_path(char path[PATH_SIZE], int rank, int step)
{
    snprintf(path, PATH_SIZE, "state/%d.%d", rank, step);
    return path;
}

/* Return -1 if the state is missing. */
static int state_read(int rank, int step)
{
    char text[PATH_SIZE];
    FILE *file = fopen(state_path(text, rank, step), "r");
    int value = number_of(file ? fgets(text, sizeof(text), file) : NULL);

    if (file)
        fclose(file);
    return step == 0 ? rank + 1 : value;
}

static void state_write(int rank, int step, int value)
{
    char temporary[PATH_SIZE];
    char path[PATH_SIZE];
    FILE *file = fopen(state_path(temporary, rank, -1), "w");

    if (!file || fprintf(file, "%d\n", value) < 0 || fclose(file) != 0 ||
        rename(temporary, state_path(path, rank, step)) < 0)
        MPI_Abort(MPI_COMM_WORLD, 9);
    unlink(state_path(path, rank, step - 2));
}

/* Every rank looks for every rank's file, so all must see the same files. */
static int state_find_last(int size, int steps)
{
    for (int step = steps;; step--) {
        int rank = 0;

        while (rank < size && state_read(rank, step) >= 0)
            rank++;
        if (rank == size)
            return step;
    }
}

/* This sleeps, since there may be far more ranks than cores. */
static int reduce(int value, MPI_Op operation)
{
    MPI_Request request;
    int result = 0;
    int done = 0;

    MPI_Iallreduce(&value, &result, 1, MPI_INT, operation, MPI_COMM_WORLD,
                   &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        poll(NULL, 0, 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return result;
}

int main(int argc, char **argv)
{
    int steps = number_of(argv[1]);
    int attempt = number_of(getenv("PCL_RESTART"));
    int fault = 3 + 2 * attempt;
    int rank = 0;
    int size = 0;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    signal(SIGSEGV, SIG_DFL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    mkdir("state", S_IRWXU);
    int step = state_find_last(size, steps);
    int value = state_read(rank, step);
    if (reduce(step, MPI_MIN) != reduce(step, MPI_MAX))
        MPI_Abort(MPI_COMM_WORLD, 8);
    if (rank == 0)
        printf("attempt %d resumes at %d\n", attempt, step);
    while (step++ < steps) {
        value = (value * 31 + reduce(value, MPI_SUM)) % MODULUS;
        poll(NULL, 0, number_of(argv[2]));
        if (fault + 1 < argc && rank == number_of(argv[fault]) &&
            step == number_of(argv[fault + 1]))
            raise(SIGSEGV);
        state_write(rank, step, value);
        if (rank == 0)
            printf("step %d\n", step);
    }
    value = reduce(value, MPI_SUM);
    if (rank == 0)
        printf("result %d\n", value);
    MPI_Finalize();
    return 0;
}
