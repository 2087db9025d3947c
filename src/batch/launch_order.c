#include "batch/launch_order.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"
#include "batch/lineage.h"

/* A thread's name is one of these characters, and then three digests. */
enum {
    MARK_NONE = 0,
    MARK_WAITING = '?',
    MARK_JOINING = '!',
    MARK_LEFT = '.',
    /* The launcher has left, and has joined a launch that it did not match
     * exactly.  The key in this mark is that launch's. */
    MARK_MISMATCHED = '~',
};

enum {
    /* A digest is written in base 64, with the characters from '0' upward. */
    DIGIT_BITS = 6,
    DIGEST_DIGITS = 4,
    MARK_DIGESTS = 3,
    MARK_LENGTH = 1 + MARK_DIGESTS * DIGEST_DIGITS,
};

enum {
    /* An older process is no longer expected to become a launcher. */
    STARTING_SECONDS = 5,
    /* How long a launcher that is no exact match waits for a better one.  If
     * the launches are concurrent, it always gives slot 0 the time to post the
     * queued ones, and if an overlap is likely, it waits much longer while its
     * script runs anything else.
     */
    SEQUENTIAL_BUSY_SECONDS = 2,
    CONCURRENT_IDLE_SECONDS = 1,
    CONCURRENT_BUSY_SECONDS = 30,
};

/* A script is not idle in the moment between two of its commands. */
static const double command_gap_seconds = 0.25;

struct mark {
    char state;
    int queue;
    struct launch_key key;
};

struct launch_order {
    struct mark mark;
    pid_t script; /* or 0 */
    struct lineage lineage;
    struct launch_key wanted;
    double wanted_since;
    double wait_limit;
    double busy_until;
    bool has_waited;
};

/* What the script's other processes mean for this launcher. */
struct survey {
    bool has_peer;     /* another launcher is in the queue */
    bool must_yield;   /* one goes first, or is about to start and will */
    bool is_displaced; /* one has joined this launcher's launch */
    bool has_other_queue;
    /* The script has gone on without waiting for this launcher.  An earlier
     * command, such as a monitor, shows no such thing. */
    bool has_later_command;
    bool is_busy; /* some process may yet start a launcher */
};

static struct mark mark_parse(const char *name)
{
    const char states[] = {MARK_WAITING, MARK_JOINING, MARK_LEFT,
                           MARK_MISMATCHED, '\0'};
    int digests[MARK_DIGESTS] = {0};

    if (strcspn(name, "\n") != MARK_LENGTH || !strchr(states, name[0]))
        return (struct mark){0};
    for (int i = 0; i < MARK_LENGTH - 1; i++) {
        int digit = name[1 + i] - '0';

        if (digit < 0 || digit >> DIGIT_BITS)
            return (struct mark){0};
        digests[i / DIGEST_DIGITS] |= digit << i % DIGEST_DIGITS * DIGIT_BITS;
    }
    return (struct mark){
        name[0], digests[0], {digests[1], digests[2], OVERLAP_NONE}};
}

static void mark_publish(struct mark mark)
{
    const int digests[MARK_DIGESTS] = {mark.queue, mark.key.command,
                                       mark.key.context};
    char name[MARK_LENGTH + 1] = {mark.state};

    for (int i = 0; i < MARK_LENGTH - 1; i++) {
        int rest = digests[i / DIGEST_DIGITS] >> i % DIGEST_DIGITS * DIGIT_BITS;

        name[1 + i] = (char)('0' + rest % (1 << DIGIT_BITS));
    }
    prctl(PR_SET_NAME, name);
}

static struct mark process_read_mark(pid_t pid)
{
    struct pids threads = {0};
    struct mark mark = {0};

    process_list_threads(pid, &threads);
    for (size_t i = 1; i < threads.count && !mark.state; i++) {
        char *file = xasprintf("task/%d/comm", threads.items[i]);
        struct buf name = {0};

        process_read(pid, file, &name);
        mark = mark_parse(buf_text(&name));
        buf_release(&name);
        free(file);
    }
    pids_release(&threads);
    return mark;
}

static int process_stat_file(pid_t pid, const char *name, struct stat *info)
{
    char *path = xasprintf("/proc/%d/%s", pid, name);
    int rc = stat(path, info);

    free(path);
    return rc;
}

/* Return whether /proc/PID/NAME is the same file for both processes. */
static bool processes_share_file(pid_t first, pid_t second, const char *name)
{
    struct stat one;
    struct stat other;

    return process_stat_file(first, name, &one) == 0 &&
           process_stat_file(second, name, &other) == 0 &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static void launch_order_set_state(struct launch_order *order, char state)
{
    order->mark.state = state;
    mark_publish(order->mark);
}

/* Return whether OTHER is, or may be about to become, a launcher that has yet
 * to enter a queue: a shell's fork, or a wrapper such as timeout or env. */
static bool launch_order_expects(const struct launch_order *order,
                                 const struct lineage *other)
{
    const struct process *process = &other->processes[0];
    const char *name = program_invocation_short_name;
    struct buf words = {0};

    if (lineage_age(other) > STARTING_SECONDS)
        return false;
    if (processes_share_file(other->pids[0], getpid(), "exe"))
        return !process->is_only_forked; /* or it is a launcher's helper */
    if (process->state != 'R' && process->state != 'D')
        return false;
    process_read(other->pids[0], "cmdline", &words);
    bool is_expected = process->is_only_forked || words.length == 0 ||
                       memmem(words.data, words.length, name, strlen(name));
    buf_release(&words);
    return is_expected;
}

/* Return whether OTHER descends from a launcher, as a rank does.  Under
 * --slots, only slot 0 keeps its mark. */
static bool lineage_is_under_launcher(const struct lineage *other)
{
    for (int i = 1; i < other->count; i++) {
        if (processes_share_file(other->pids[i], getpid(), "exe") ||
            process_read_mark(other->pids[i]).state)
            return true;
    }
    return false;
}

static void survey_add_launcher(struct survey *survey,
                                const struct launch_order *order,
                                struct mark mark, bool is_earlier)
{
    enum launch_match ours = launch_key_match(order->mark.key, order->wanted);
    enum launch_match theirs = launch_key_match(mark.key, order->wanted);

    if (mark.queue != order->mark.queue) {
        survey->has_other_queue |= mark.queue != DIGEST_UNKNOWN;
    } else if (mark.state == MARK_MISMATCHED) {
        survey->is_displaced |=
            ours != MATCH_CONTEXT &&
            launch_key_match(mark.key, order->mark.key) == MATCH_CONTEXT;
    } else if (mark.state != MARK_LEFT) {
        survey->has_peer = true;
        survey->must_yield |= mark.state == MARK_JOINING ||
                              (theirs == ours ? is_earlier : theirs > ours);
    }
}

/* Return whether PID's input is a pipe, other than the script's, that has a
 * writer.  The parallel commands of make get a pipe that has none. */
static bool process_reads_pipeline(pid_t pid, pid_t script)
{
    struct stat info;

    if (process_stat_file(pid, "fd/0", &info) < 0 || !S_ISFIFO(info.st_mode) ||
        processes_share_file(pid, script, "fd/0"))
        return false;
    char *path = xasprintf("/proc/%d/fd/0", pid);
    struct pollfd input = {.fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};

    poll(&input, 1, 0);
    file_close(&input.fd);
    free(path);
    return !(input.revents & POLLHUP);
}

static bool process_is_above_launcher(pid_t pid)
{
    struct pids family = {0};
    bool is_above = false;

    pids_add(&family, pid);
    process_add_descendants(&family);
    for (size_t i = 1; i < family.count && !is_above; i++)
        is_above = process_read_mark(family.items[i]).state != MARK_NONE;
    pids_release(&family);
    return is_above;
}

/* A launcher's own helper starts nothing, and nor does a command that reads
 * from a pipeline, such as tee, or one that waits for a launcher. */
static void survey_add_command(struct survey *survey,
                               const struct launch_order *order,
                               const struct lineage *other, bool is_later)
{
    pid_t pid = other->pids[0];

    if ((other->processes[0].is_only_forked &&
         processes_share_file(pid, getpid(), "exe")) ||
        process_reads_pipeline(pid, order->script))
        return;
    survey->is_busy = survey->is_busy || !process_is_above_launcher(pid);
    survey->has_later_command |= is_later;
}

static void survey_add_process(struct survey *survey,
                               const struct launch_order *order, pid_t pid)
{
    struct lineage other = {0};
    struct stat info;

    if (pid == order->lineage.pids[0] ||
        process_stat_file(pid, "", &info) < 0 || info.st_uid != geteuid())
        return;
    int common = lineage_read(&other, pid, &order->lineage);
    struct mark mark = process_read_mark(pid);
    /* OTHER is empty if PID is an ancestor, or has gone. */
    bool is_separate = other.count > 0 && other.processes[0].state != 'Z';
    bool is_earlier =
        is_separate && lineage_is_earlier(&other, &order->lineage, common);

    if (mark.state) {
        survey_add_launcher(survey, order, mark, is_earlier);
    } else if (is_separate && !lineage_is_under_launcher(&other)) {
        bool is_orphan =
            common < 0 || order->lineage.processes[common].session != getsid(0);

        if (other.processes[0].session == getsid(0))
            survey_add_command(survey, order, &other,
                               !is_earlier && !is_orphan);
        survey->must_yield |= is_earlier && launch_order_expects(order, &other);
    }
}

/* The script's other processes are in our session, or are our siblings. */
static struct survey launch_order_survey(const struct launch_order *order)
{
    struct survey survey = {0};
    struct pids all = {0};
    struct pids siblings = {0};
    pid_t session = getsid(0);

    process_list_all(&all);
    if (session == getpid())
        process_list_children(getppid(), &siblings);
    for (size_t i = 0; i < all.count; i++) {
        pid_t pid = all.items[i];

        if (getsid(pid) == session || pids_contains(&siblings, pid))
            survey_add_process(&survey, order, pid);
    }
    pids_release(&siblings);
    pids_release(&all);
    return survey;
}

/* Return whether this launcher may belong to a launch other than the wanted
 * one, which the script runs at the same time. */
static bool launch_order_is_in_doubt(const struct launch_order *order)
{
    return order->wanted.command != DIGEST_UNKNOWN &&
           order->mark.key.command != DIGEST_UNKNOWN &&
           launch_key_match(order->mark.key, order->wanted) != MATCH_CONTEXT &&
           (order->mark.key.overlap != OVERLAP_NONE ||
            order->wanted.overlap != OVERLAP_NONE);
}

/* Return for how many seconds this launcher waits for a better match.  A script
 * that has launchers in other queues starts several slots by itself, and so
 * has another reason to start them in the background. */
static double launch_order_wait_seconds(const struct launch_order *order,
                                        const struct survey *survey)
{
    if (launch_order_is_in_doubt(order) && !survey->has_other_queue) {
        if (!survey->is_busy)
            return CONCURRENT_IDLE_SECONDS;
        return order->mark.key.overlap == OVERLAP_LIKELY ||
                       order->wanted.overlap == OVERLAP_LIKELY
                   ? CONCURRENT_BUSY_SECONDS
                   : SEQUENTIAL_BUSY_SECONDS;
    }
    return survey->is_busy && order->wanted.command != DIGEST_UNKNOWN &&
                   order->mark.key.command != DIGEST_UNKNOWN &&
                   order->mark.key.command != order->wanted.command
               ? SEQUENTIAL_BUSY_SECONDS
               : 0;
}

static enum launch_turn launch_order_decide(struct launch_order *order)
{
    struct survey survey = launch_order_survey(order);

    if (survey.has_peer || survey.has_later_command)
        order->mark.key.overlap = OVERLAP_LIKELY;
    if (survey.is_busy)
        order->busy_until = timer_now() + command_gap_seconds;
    survey.is_busy = timer_now() < order->busy_until;
    if (survey.is_displaced)
        return TURN_LOST;
    double waited = timer_now() - order->wanted_since;
    return survey.must_yield ||
                   (waited < order->wait_limit &&
                    waited < launch_order_wait_seconds(order, &survey))
               ? TURN_WAIT
               : TURN_TAKEN;
}

struct launch_order *launch_order_create(int queue, int command,
                                         const char *scratch,
                                         double join_timeout)
{
    struct launch_order *order = xcalloc(1, sizeof(*order));
    struct launch_key *key = &order->mark.key;

    order->mark = (struct mark){.queue = queue, .key.command = command};
    order->wait_limit = join_timeout / 2;
    if (queue) {
        lineage_read(&order->lineage, getpid(), NULL);
        lineage_await_script(&order->lineage);
        order->script = lineage_find_script(&order->lineage);
        if (order->script && command)
            key->context =
                launch_key_read_context(command, order->script, scratch);
        if (lineage_is_from_thread(&order->lineage))
            key->overlap = OVERLAP_LIKELY;
        else if (lineage_is_in_background(&order->lineage))
            key->overlap = OVERLAP_POSSIBLE;
    }
    launch_order_set_state(order, queue ? MARK_WAITING : MARK_LEFT);
    return order;
}

void launch_order_destroy(struct launch_order *order)
{
    free(order);
}

struct launch_key launch_order_key(const struct launch_order *order)
{
    return order->mark.key;
}

/* The turn is claimed before the last look at the others, so that of two
 * launchers that claim it at once, at least one sees the other's claim. */
enum launch_turn launch_order_take_turn(struct launch_order *order,
                                        struct launch_key wanted)
{
    bool is_same = wanted.command == order->wanted.command &&
                   wanted.context == order->wanted.context;

    if (order->lineage.count == 0 ||
        (order->mark.state == MARK_JOINING && is_same))
        return TURN_TAKEN;
    if (!is_same)
        order->wanted_since = timer_now();
    order->wanted = wanted;
    enum launch_turn turn =
        order->has_waited ? launch_order_decide(order) : TURN_TAKEN;
    if (turn == TURN_TAKEN) {
        launch_order_set_state(order, MARK_JOINING);
        turn = launch_order_decide(order);
    }
    if (turn != TURN_TAKEN)
        launch_order_give_way(order);
    return turn;
}

void launch_order_give_way(struct launch_order *order)
{
    order->has_waited = true;
    launch_order_set_state(order, MARK_WAITING);
}

void launch_order_leave(struct launch_order *order)
{
    if (order->mark.state == MARK_JOINING && launch_order_is_in_doubt(order))
        mark_publish(
            (struct mark){MARK_MISMATCHED, order->mark.queue, order->wanted});
    else
        launch_order_set_state(order, MARK_LEFT);
}
