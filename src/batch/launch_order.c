#include "batch/launch_order.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/timer.h"
#include "host/procfs.h"

/* A thread's name is one of these characters, and then the queue and the
 * command in hexadecimal. */
enum { MARK_NONE = 0, MARK_WAITING = '?', MARK_JOINING = '!', MARK_LEFT = '.' };

enum {
    DIGEST_DIGITS = 7,
    MARK_LENGTH = 1 + 2 * DIGEST_DIGITS,
    LINEAGE_MAX = 64,
    PROC_FILE_MAX = 1 << 16,
    /* An older process is no longer expected to become a launcher. */
    STARTING_SECONDS = 5,
    /* How long a launcher whose command is not slot 0's waits for its script to
     * start one whose command is. */
    BETTER_MATCH_SECONDS = 2,
};

/* Indexes of the fields that follow the name in /proc/PID/stat. */
enum { STAT_STATE = 0, STAT_PARENT = 1, STAT_FLAGS = 6, STAT_START = 19 };
enum { FLAG_FORKED_WITHOUT_EXEC = 0x40 };

struct mark {
    char state;
    int queue;
    int command;
};

struct origin {
    pid_t pid;
    unsigned long long start_ticks;
};

/* A process, and its ancestors from the parent upward. */
struct lineage {
    struct origin items[LINEAGE_MAX];
    int count;
    char state;
    bool has_executed;
};

struct launch_order {
    struct mark mark;
    struct stat executable;
    struct lineage lineage;
    int wanted;
    double wanted_since;
    bool has_waited;
};

/* This is FNV-1a.  It includes the NUL, so that word boundaries count. */
int digest_extend(int previous, const char *text)
{
    uint32_t hash = 2166136261U ^ (uint32_t)previous;

    for (size_t i = 0, length = strlen(text); i <= length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 16777619U;
    return (int)(hash % DIGEST_MAX) + 1;
}

static void process_read_file(pid_t pid, const char *name, struct buf *text)
{
    char *path = xasprintf("/proc/%d/%s", pid, name);

    file_read(path, PROC_FILE_MAX, text);
    free(path);
}

static int process_stat_file(pid_t pid, const char *name, struct stat *info)
{
    char *path = xasprintf("/proc/%d/%s", pid, name);
    int rc = stat(path, info);

    free(path);
    return rc;
}

/* Append PID to LINEAGE.  Return its parent, or 0 if there is none. */
static pid_t lineage_add(struct lineage *lineage, pid_t pid)
{
    struct buf text = {0};
    struct strv fields = {0};
    int parent = 0;

    process_read_file(pid, "stat", &text);
    const char *name_end = strrchr(buf_text(&text), ')');
    strv_split(&fields, name_end ? name_end + 1 : "", " ");
    if (fields.count > STAT_START) {
        if (lineage->count == 0) {
            lineage->state = fields.items[STAT_STATE][0];
            lineage->has_executed =
                !(strtoul(fields.items[STAT_FLAGS], NULL, 10) &
                  FLAG_FORKED_WITHOUT_EXEC);
        }
        lineage->items[lineage->count++] =
            (struct origin){pid, strtoull(fields.items[STAT_START], NULL, 10)};
        text_to_int(fields.items[STAT_PARENT], 0, INT32_MAX, &parent);
    }
    strv_release(&fields);
    buf_release(&text);
    return parent;
}

static int lineage_find(const struct lineage *lineage, pid_t pid)
{
    for (int i = 0; i < lineage->count; i++) {
        if (lineage->items[i].pid == pid)
            return i;
    }
    return -1;
}

/* Fill in LINEAGE, which must be zeroed, from PID up to but without the first
 * process of KNOWN.  Return that process's index in KNOWN, or -1. */
static int lineage_read(struct lineage *lineage, pid_t pid,
                        const struct lineage *known)
{
    while (pid > 0 && lineage->count < LINEAGE_MAX &&
           lineage_find(known, pid) < 0)
        pid = lineage_add(lineage, pid);
    return lineage_find(known, pid);
}

static bool origin_is_before(struct origin first, struct origin second)
{
    return first.start_ticks != second.start_ticks
               ? first.start_ticks < second.start_ticks
               : first.pid < second.pid;
}

static double origin_age(struct origin origin)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return (double)now.tv_sec -
           (double)origin.start_ticks / (double)sysconf(_SC_CLK_TCK);
}

static struct mark mark_parse(const char *name)
{
    const char states[] = {MARK_WAITING, MARK_JOINING, MARK_LEFT, '\0'};

    if (strspn(name, states) != 1 ||
        strspn(name + 1, "0123456789abcdef") != MARK_LENGTH - 1)
        return (struct mark){0};
    unsigned long long digits = strtoull(name + 1, NULL, 16);
    return (struct mark){name[0], (int)(digits >> 4 * DIGEST_DIGITS),
                         (int)(digits & DIGEST_MAX)};
}

static struct mark process_read_mark(pid_t pid)
{
    char *path = xasprintf("/proc/%d/task", pid);
    struct strv threads = {0};
    struct mark mark = {0};

    file_list(path, &threads);
    for (size_t i = 1; i < threads.count && !mark.state; i++) {
        char *file = xasprintf("task/%s/comm", threads.items[i]);
        struct buf name = {0};

        process_read_file(pid, file, &name);
        mark = mark_parse(buf_text(&name));
        buf_release(&name);
        free(file);
    }
    strv_release(&threads);
    free(path);
    return mark;
}

static void launch_order_set_state(struct launch_order *order, char state)
{
    char *name = xasprintf("%c%0*x%0*x", state, DIGEST_DIGITS,
                           (unsigned)order->mark.queue, DIGEST_DIGITS,
                           (unsigned)order->mark.command);

    order->mark.state = state;
    prctl(PR_SET_NAME, name);
    free(name);
}

/* Return whether OTHER is, or may be about to become, a launcher that has yet
 * to enter a queue: a shell's fork, or a wrapper such as timeout or env. */
static bool launch_order_expects(const struct launch_order *order,
                                 const struct lineage *other)
{
    const char *name = program_invocation_short_name;
    struct buf words = {0};
    struct stat info;

    if (origin_age(other->items[0]) > STARTING_SECONDS)
        return false;
    if (process_stat_file(other->items[0].pid, "exe", &info) == 0 &&
        info.st_dev == order->executable.st_dev &&
        info.st_ino == order->executable.st_ino)
        return other->has_executed; /* or else it is a launcher's helper */
    if (other->state != 'R' && other->state != 'D')
        return false;
    process_read_file(other->items[0].pid, "cmdline", &words);
    bool is_expected = !other->has_executed || words.length == 0 ||
                       memmem(words.data, words.length, name, strlen(name));
    buf_release(&words);
    return is_expected;
}

/* Return whether OTHER descends from a launcher, as a rank does. */
static bool lineage_is_under_launcher(const struct lineage *other)
{
    for (int i = 1; i < other->count; i++) {
        if (process_read_mark(other->items[i].pid).state)
            return true;
    }
    return false;
}

/* Return whether the launcher with MARK goes before this one. */
static bool launch_order_yields_to_mark(const struct launch_order *order,
                                        struct mark mark, bool is_earlier)
{
    bool is_wanted = mark.command == order->wanted;

    if (mark.queue != order->mark.queue || mark.state == MARK_LEFT)
        return false;
    if (mark.state == MARK_JOINING)
        return true;
    if (order->wanted == DIGEST_UNKNOWN ||
        is_wanted == (order->mark.command == order->wanted))
        return is_earlier;
    return is_wanted;
}

static bool launch_order_awaits_better_match(const struct launch_order *order)
{
    return order->wanted != DIGEST_UNKNOWN &&
           order->mark.command != DIGEST_UNKNOWN &&
           order->mark.command != order->wanted &&
           timer_now() < order->wanted_since + BETTER_MATCH_SECONDS;
}

/* Two processes are ordered as their lineages are where they part, because a
 * script forks in a fixed order, and the forks then run in any order.  A
 * descendant is the earlier, as in "launcher a & exec launcher b". */
static bool launch_order_yields_to(const struct launch_order *order, pid_t pid)
{
    struct lineage other = {0};
    struct stat info;

    if (process_stat_file(pid, "", &info) < 0 || info.st_uid != geteuid())
        return false;
    int common = lineage_read(&other, pid, &order->lineage);
    if (common == 0 && other.count == 0)
        return false; /* it is this process */
    struct mark mark = process_read_mark(pid);
    if (other.count == 0 || other.state == 'Z')
        return mark.state && launch_order_yields_to_mark(order, mark, false);
    int branch = (common > 0 ? common : order->lineage.count) - 1;
    bool is_earlier =
        common == 0 || origin_is_before(other.items[other.count - 1],
                                        order->lineage.items[branch]);
    if (mark.state)
        return launch_order_yields_to_mark(order, mark, is_earlier);
    return ((common != 0 && launch_order_awaits_better_match(order)) ||
            (is_earlier && launch_order_expects(order, &other))) &&
           !lineage_is_under_launcher(&other);
}

/* The script's other processes are in our session, or are our siblings. */
static bool launch_order_must_wait(const struct launch_order *order)
{
    struct pids all = {0};
    struct pids siblings = {0};
    pid_t session = getsid(0);
    bool must_wait = false;

    process_list_all(&all);
    if (session == getpid())
        process_list_children(getppid(), &siblings);
    for (size_t i = 0; i < all.count && !must_wait; i++) {
        pid_t pid = all.items[i];

        must_wait = (getsid(pid) == session || pids_contains(&siblings, pid)) &&
                    launch_order_yields_to(order, pid);
    }
    pids_release(&siblings);
    pids_release(&all);
    return must_wait;
}

struct launch_order *launch_order_create(int queue, int command)
{
    struct launch_order *order = xcalloc(1, sizeof(*order));

    order->mark = (struct mark){.queue = queue, .command = command};
    launch_order_set_state(order, queue ? MARK_WAITING : MARK_LEFT);
    if (queue) {
        stat("/proc/self/exe", &order->executable);
        lineage_read(&order->lineage, getpid(), &(struct lineage){0});
    }
    return order;
}

void launch_order_destroy(struct launch_order *order)
{
    free(order);
}

/* The turn is claimed before the last look at the others, so that of two
 * launchers that claim it at once, at least one sees the other's claim. */
bool launch_order_take_turn(struct launch_order *order, int wanted)
{
    if (order->lineage.count == 0 ||
        (order->mark.state == MARK_JOINING && wanted == order->wanted))
        return true;
    if (wanted != order->wanted)
        order->wanted_since = timer_now();
    order->wanted = wanted;
    if (!order->has_waited || !launch_order_must_wait(order)) {
        launch_order_set_state(order, MARK_JOINING);
        if (!launch_order_must_wait(order))
            return true;
    }
    launch_order_give_way(order);
    return false;
}

void launch_order_give_way(struct launch_order *order)
{
    order->has_waited = true;
    launch_order_set_state(order, MARK_WAITING);
}

void launch_order_leave(struct launch_order *order)
{
    launch_order_set_state(order, MARK_LEFT);
}
