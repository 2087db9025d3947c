/* cpu_share SECONDS PID...
 *
 * Prints the percentage of a core that the processes use in the next SECONDS.
 * A process's CPU clock counts its threads that have ended, unlike schedstat in
 * /proc, and is not rounded to ticks, unlike stat. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(char *const *pids)
{
    double seconds = 0;

    for (; *pids; pids++) {
        pid_t pid = (pid_t)strtol(*pids, NULL, 10);
        clockid_t clock = 0;
        struct timespec used;

        if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 ||
            clock_gettime(clock, &used) < 0) {
            fprintf(stderr, "cpu_share: there is no process '%s'\n", *pids);
            exit(EXIT_FAILURE);
        }
        seconds += (double)used.tv_sec + (double)used.tv_nsec / 1e9;
    }
    return seconds;
}

int main(int argc, char **argv)
{
    int seconds = argc > 2 ? (int)strtol(argv[1], NULL, 10) : 0;

    if (seconds <= 0) {
        fputs("usage: cpu_share SECONDS PID...\n", stderr);
        return EXIT_FAILURE;
    }
    double before = cpu_seconds(argv + 2);
    sleep((unsigned)seconds);
    printf("%.4f\n", 100 * (cpu_seconds(argv + 2) - before) / seconds);
    return EXIT_SUCCESS;
}
