#include "batch/lineage.h"

#include <poll.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { SCRIPT_WAIT_MILLISECONDS = 100 };

static int lineage_find(const struct lineage *lineage, pid_t pid)
{
    for (int i = 0; lineage && i < lineage->count; i++) {
        if (lineage->pids[i] == pid)
            return i;
    }
    return -1;
}

int lineage_read(struct lineage *lineage, pid_t pid,
                 const struct lineage *known)
{
    while (pid > 0 && lineage->count < LINEAGE_MAX &&
           lineage_find(known, pid) < 0) {
        struct process *process = &lineage->processes[lineage->count];

        if (process_describe(pid, process) < 0)
            return -1;
        lineage->pids[lineage->count++] = pid;
        pid = process->parent;
    }
    return lineage_find(known, pid);
}

/* Two processes are ordered as their lineages are where they part, because a
 * script forks in a fixed order, and the forks then run in any order.  A
 * descendant is the earlier, as in "launcher a & exec launcher b". */
bool lineage_is_earlier(const struct lineage *other, const struct lineage *own,
                        int common)
{
    if (common == 0)
        return true;
    int theirs = other->count - 1;
    int ours = (common > 0 ? common : own->count) - 1;
    uint64_t their_start = other->processes[theirs].start_ticks;
    uint64_t our_start = own->processes[ours].start_ticks;

    return their_start != our_start ? their_start < our_start
                                    : other->pids[theirs] < own->pids[ours];
}

double lineage_age(const struct lineage *lineage)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec - (double)lineage->processes[0].start_ticks /
                                    (double)sysconf(_SC_CLK_TCK);
}

/* Return the index of the last process that is in the first one's session. */
static int lineage_find_top(const struct lineage *lineage)
{
    int top = 0;

    while (top + 1 < lineage->count &&
           lineage->processes[top + 1].session == lineage->processes[0].session)
        top++;
    return top;
}

pid_t lineage_find_script(const struct lineage *lineage)
{
    int top = lineage_find_top(lineage);

    return top > 0 ? lineage->pids[top] : 0;
}

static bool lineage_ignores(const struct lineage *lineage, int index, int signo)
{
    return lineage->processes[index].ignored_signals >> (signo - 1) & 1;
}

/* A shell without job control makes such a command ignore SIGINT and SIGQUIT.
 * The launcher has reset the first, and bash always ignores the second.  A
 * script that ignores them itself passes that on to all of its commands. */
bool lineage_is_in_background(const struct lineage *lineage)
{
    int top = lineage_find_top(lineage);
    bool is_in_background = top > 0 && lineage_ignores(lineage, 0, SIGQUIT);

    for (int i = 1; i < top; i++)
        is_in_background |= lineage_ignores(lineage, i, SIGINT);
    return is_in_background && !lineage_ignores(lineage, top, SIGINT);
}

bool lineage_is_from_thread(const struct lineage *lineage)
{
    bool is_from_thread = false;

    for (int i = lineage_find_top(lineage); i > 0 && !is_from_thread; i--) {
        struct pids threads = {0};
        struct pids children = {0};

        process_list_threads(lineage->pids[i], &threads);
        if (threads.count > 1) {
            process_list_children(lineage->pids[i], &children);
            is_from_thread = !pids_contains(&children, lineage->pids[i - 1]);
        }
        pids_release(&children);
        pids_release(&threads);
    }
    return is_from_thread;
}

void lineage_await_script(const struct lineage *lineage)
{
    int waited = 0;

    for (int i = lineage_find_top(lineage); i > 0; i--) {
        struct process process = lineage->processes[i];

        while (process.state == 'R' && waited++ < SCRIPT_WAIT_MILLISECONDS) {
            poll(NULL, 0, 1);
            if (process_describe(lineage->pids[i], &process) < 0)
                break;
        }
    }
}
