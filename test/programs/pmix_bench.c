/* pmix_bench ROUNDS BYTES
 *
 * A light PMIx client that times fences.  In each round every rank puts BYTES
 * that do not compress, and the fence collects them; with 0 it is a barrier.
 * Rank 0 prints the median round in microseconds, and the peak private memory
 * of its parent process in KiB. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "pmix_helpers.h"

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
    CHECK(file != NULL);
    while (fgets(line, sizeof(line), file)) {
        if (strncmp(line, field, strlen(field)) == 0)
            value = strtol(line + strlen(field), NULL, 10);
    }
    fclose(file);
    return value;
}

static void neighbour_verify(const char *key, size_t bytes)
{
    pmix_value_t *value =
        get_value(proc_of((self.rank + 1) % get_job_size()), key);

    CHECK(value->data.bo.size == bytes);
    PMIX_VALUE_RELEASE(value);
}

static double round_time(const pmix_value_t *value)
{
    size_t bytes = value->data.bo.size;
    pmix_value_t copy = *value;
    double start = microseconds();
    pmix_info_t collect =
        info_of(PMIX_COLLECT_DATA, &(bool){bytes > 0}, PMIX_BOOL);

    if (bytes > 0) {
        CHECK_PMIX(PMIx_Put(PMIX_GLOBAL, "bench", &copy));
        CHECK_PMIX(PMIx_Commit());
    }
    CHECK_PMIX(PMIx_Fence(NULL, 0, &collect, 1));
    return microseconds() - start;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    size_t rounds = strtoul(argv[1], NULL, 10);
    size_t bytes = strtoul(argv[2], NULL, 10);
    double *times = calloc(rounds, sizeof(double));
    char *data = malloc(bytes + 1);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {data, bytes}};

    CHECK_PMIX(PMIx_Init(&self, NULL, 0));
    unsigned seed = self.rank;
    for (size_t i = 0; i < bytes; i++)
        data[i] = (char)(rand_r(&seed) >> 8);
    if (bytes > 0)
        barrier();
    for (size_t i = 0; i < rounds; i++)
        times[i] = round_time(&value);
    if (bytes > 0) {
        neighbour_verify("bench", bytes);
        barrier();
    }
    qsort(times, rounds, sizeof(double), times_compare);
    if (self.rank == 0)
        printf("%.0f %ld\n", times[rounds / 2],
               parent_status("VmHWM:") - parent_status("RssFile:"));
    CHECK_PMIX(PMIx_Finalize(NULL, 0));
    free(data);
    free(times);
    return 0;
}
