/* pmix_bench ROUNDS BYTES
 *
 * A light PMIx client that times fences.  In each round every rank puts BYTES
 * that do not compress, and the fence collects them; with 0 it is a barrier.
 * Rank 0 prints the median round in microseconds, and the most private memory
 * that its parent has had, in KiB. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pmix_proc_t self;

static void check(bool passed, const char *what)
{
    if (!passed) {
        fprintf(stderr, "pmix_bench: rank %u: %s failed\n", self.rank, what);
        exit(EXIT_FAILURE);
    }
}

static double microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int times_compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

static long parent_status(const char *field)
{
    char line[256];
    long value = 0;

    snprintf(line, sizeof(line), "/proc/%d/status", getppid());
    FILE *file = fopen(line, "r");
    check(file != NULL, "reading the parent's status");
    while (fgets(line, sizeof(line), file)) {
        if (strncmp(line, field, strlen(field)) == 0)
            value = strtol(line + strlen(field), NULL, 10);
    }
    fclose(file);
    return value;
}

static void neighbour_verify(const char *key, size_t bytes)
{
    pmix_proc_t proc = self;
    pmix_value_t *value = NULL;

    proc.rank = PMIX_RANK_WILDCARD;
    check(PMIx_Get(&proc, PMIX_JOB_SIZE, NULL, 0, &value) == PMIX_SUCCESS,
          "size");
    proc.rank = (self.rank + 1) % value->data.uint32;
    PMIX_VALUE_RELEASE(value);
    check(PMIx_Get(&proc, key, NULL, 0, &value) == PMIX_SUCCESS &&
              value->data.bo.size == bytes,
          "get");
    PMIX_VALUE_RELEASE(value);
}

static double round_time(const pmix_value_t *value)
{
    size_t bytes = value->data.bo.size;
    pmix_value_t copy = *value;
    pmix_info_t collect = {0};
    double start = microseconds();

    PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &(bool){bytes > 0}, PMIX_BOOL);
    if (bytes > 0)
        check(PMIx_Put(PMIX_GLOBAL, "bench", &copy) == PMIX_SUCCESS &&
                  PMIx_Commit() == PMIX_SUCCESS,
              "put");
    check(PMIx_Fence(NULL, 0, &collect, 1) == PMIX_SUCCESS, "fence");
    return microseconds() - start;
}

int main(int argc, char **argv)
{
    check(argc == 3, "reading the arguments");
    size_t rounds = strtoul(argv[1], NULL, 10);
    size_t bytes = strtoul(argv[2], NULL, 10);
    double *times = calloc(rounds, sizeof(double));
    char *data = malloc(bytes + 1);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {data, bytes}};

    check(PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS, "init");
    unsigned seed = self.rank;
    for (size_t i = 0; i < bytes; i++)
        data[i] = (char)(rand_r(&seed) >> 8);
    if (bytes > 0)
        check(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS, "fence");
    for (size_t i = 0; i < rounds; i++)
        times[i] = round_time(&value);
    if (bytes > 0) {
        neighbour_verify("bench", bytes);
        check(PMIx_Fence(NULL, 0, NULL, 0) == PMIX_SUCCESS, "fence");
    }
    qsort(times, rounds, sizeof(double), times_compare);
    if (self.rank == 0)
        printf("%.0f %ld\n", times[rounds / 2],
               parent_status("VmHWM:") - parent_status("RssFile:"));
    check(PMIx_Finalize(NULL, 0) == PMIX_SUCCESS, "finalize");
    free(data);
    free(times);
    return 0;
}
