/* The launcher holds the only write end of a pipe, so the watchdog reads end of
 * file when the launcher dies, whatever the cause. */
#include "task/watchdog.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"
#include "host/procfs.h"
#include "task/shm_files.h"

enum { SWEEPS_MAX = 200, SWEEP_PAUSE_MS = 10, CHECKS_PER_TIMEOUT = 4 };

enum { SHM_SCAN_MIN_MS = 10, SHM_SCAN_MAX_MS = 500 };

/* The state of the search for the ranks' files in /dev/shm. */
struct shm_scan {
    int pause_ms;
    struct strv old;    /* the names that have had time to be mapped */
    struct strv recent; /* the names at RECENT_TIME */
    double recent_time;
};

struct request {
    enum {
        REQUEST_ADD_GROUP,
        REQUEST_REMOVE_GROUP,
        REQUEST_STOP_TIMEOUT,
        REQUEST_POLL_FACTOR
    } kind;
    int value; /* a process group, milliseconds, or a factor */
};

struct watchdog {
    pid_t pid;
    int request_fd;
};

/* A process belongs to the job if it is in a rank's process group, has
 * inherited the environment variable MARKER, or is the child of a process
 * already FOUND. */
static bool process_is_in_job(pid_t pid, const struct pids *groups,
                              const struct pids *found, const char *marker)
{
    struct process process;

    if (process_describe(pid, &process) < 0 || process.state == 'Z')
        return false;
    return pids_contains(groups, process.group) ||
           pids_contains(found, process.parent) ||
           process_has_variable(pid, marker);
}

/* Kill the job's processes, and return how many there were. */
static size_t watchdog_sweep(const struct pids *groups, const char *marker)
{
    struct pids all = {0};
    struct pids found = {0};
    size_t count = 0;

    process_list_all(&all);
    /* Find all of the processes before killing any, because an orphan cannot be
     * traced to its original parent. */
    do {
        count = found.count;
        for (size_t i = 0; i < all.count; i++) {
            if (!pids_contains(&found, all.items[i]) &&
                process_is_in_job(all.items[i], groups, &found, marker))
                pids_add(&found, all.items[i]);
        }
    } while (found.count > count);
    for (size_t i = 0; i < found.count; i++)
        kill(found.items[i], SIGKILL);
    pids_release(&found);
    pids_release(&all);
    return count;
}

static void launcher_check_stopped(pid_t launcher, int *stopped_checks)
{
    struct process process;
    bool is_stopped =
        process_describe(launcher, &process) == 0 && process.state == 'T';

    *stopped_checks = is_stopped ? *stopped_checks + 1 : 0;
    if (*stopped_checks > CHECKS_PER_TIMEOUT)
        kill(launcher, SIGCONT);
}

/* Claim the ranks' files while the ranks run, since they may die at any time.
 * Reading their maps is costly, so do it only while some name is new.  Most
 * files appear in MPI_Init, so the pauses grow. */
static void shm_scan_run(struct shm_scan *scan,
                         const struct session_dir *session_dir,
                         const struct pids *groups)
{
    struct strv names = {0};
    bool has_new = false;

    if (groups->count > 0)
        shm_files_list(&names);
    for (size_t i = 0; i < names.count && !has_new; i++)
        has_new = !strv_contains(&scan->old, names.items[i]);
    if (has_new)
        shm_files_claim_used(session_dir, groups);
    if (timer_now() - scan->recent_time >= SHM_SCAN_MAX_MS / 1000.0) {
        strv_release(&scan->old);
        scan->old = scan->recent;
        scan->recent = names;
        scan->recent_time = timer_now();
    } else {
        strv_release(&names);
    }
    if (scan->pause_ms < SHM_SCAN_MAX_MS)
        scan->pause_ms += scan->pause_ms / SHM_SCAN_MIN_MS;
}

/* Serve the launcher's requests, and return when the launcher has died. */
static void watchdog_read_requests(pid_t launcher, struct pids *groups,
                                   const struct session_dir *session_dir)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    struct shm_scan scan = {.pause_ms = SHM_SCAN_MAX_MS};
    struct request request;
    int check_ms = INT_MAX;
    int poll_factor = 1;
    int stopped_checks = 0;
    double last_check = timer_now();

    for (;;) {
        int scan_ms = groups->count > 0 ? scan.pause_ms * poll_factor : INT_MAX;

        if (poll(&input, 1, check_ms < scan_ms ? check_ms : scan_ms) == 0) {
            shm_scan_run(&scan, session_dir, groups);
            if ((timer_now() - last_check) * 1000 >= check_ms) {
                launcher_check_stopped(launcher, &stopped_checks);
                last_check = timer_now();
            }
        } else if (read(input.fd, &request, sizeof(request)) !=
                   sizeof(request)) {
            break;
        } else if (request.kind == REQUEST_ADD_GROUP) {
            pids_add(groups, request.value);
            scan.pause_ms = SHM_SCAN_MIN_MS;
        } else if (request.kind == REQUEST_REMOVE_GROUP) {
            pids_remove(groups, request.value);
        } else if (request.kind == REQUEST_POLL_FACTOR) {
            poll_factor = request.value;
        } else {
            check_ms = request.value / CHECKS_PER_TIMEOUT + 1;
        }
    }
    strv_release(&scan.old);
    strv_release(&scan.recent);
}

/* Close inherited descriptors, so that a reader of the launcher's output does
 * not have to wait for the watchdog to exit. */
static void close_cb(int fd)
{
    if (fd != STDIN_FILENO)
        close(fd);
}

static _Noreturn void watchdog_main(pid_t launcher, const int ends[2],
                                    const struct session_dir *session_dir,
                                    void (*died)(void *arg), void *arg)
{
    char *marker = xasprintf("PCL_HOSTFILE=%s", session_dir->hostfile);
    struct pids groups = {0};

    /* Avoid signals that are sent to the launcher by process group or name. */
    setsid();
    prctl(PR_SET_NAME, "pcl-watchdog");
    dup2(ends[0], STDIN_FILENO);
    close(ends[1]);
    close(STDOUT_FILENO); /* frees a descriptor for the listing below */
    file_each_descriptor(close_cb);
    watchdog_read_requests(launcher, &groups, session_dir);
    died(arg);
    shm_files_claim_used(session_dir, &groups);
    for (int i = 0; i < SWEEPS_MAX && watchdog_sweep(&groups, marker) > 0; i++)
        poll(NULL, 0, SWEEP_PAUSE_MS);
    session_dir_remove(session_dir);
    _exit(EXIT_SUCCESS);
}

struct watchdog *watchdog_create(const struct session_dir *session_dir,
                                 void (*died)(void *arg), void *arg,
                                 struct error *error)
{
    pid_t launcher = getpid();
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (pid == 0)
        watchdog_main(launcher, ends, session_dir, died, arg);
    file_close(&ends[0]);
    if (pid < 0) {
        file_close(&ends[1]);
        error_set_errno(error, "cannot start the watchdog process");
        return NULL;
    }
    struct watchdog *watchdog = xcalloc(1, sizeof(*watchdog));
    watchdog->pid = pid;
    watchdog->request_fd = ends[1];
    return watchdog;
}

void watchdog_destroy(struct watchdog *watchdog)
{
    if (!watchdog)
        return;
    /* If the watchdog has already been reaped, its PID may have been reused. */
    if (waitpid(watchdog->pid, NULL, WNOHANG) == 0) {
        kill(watchdog->pid, SIGKILL);
        waitpid(watchdog->pid, NULL, 0);
    }
    close(watchdog->request_fd);
    free(watchdog);
}

static void watchdog_send(const struct watchdog *watchdog,
                          struct request request)
{
    file_write_all(watchdog->request_fd, &request, sizeof(request));
}

void watchdog_add_group(const struct watchdog *watchdog, pid_t group)
{
    watchdog_send(watchdog, (struct request){REQUEST_ADD_GROUP, group});
}

void watchdog_remove_group(const struct watchdog *watchdog, pid_t group)
{
    watchdog_send(watchdog, (struct request){REQUEST_REMOVE_GROUP, group});
}

void watchdog_set_stop_timeout(const struct watchdog *watchdog, double seconds)
{
    watchdog_send(watchdog, (struct request){REQUEST_STOP_TIMEOUT,
                                             (int)(seconds * 1000)});
}

void watchdog_set_poll_factor(const struct watchdog *watchdog, int factor)
{
    watchdog_send(watchdog, (struct request){REQUEST_POLL_FACTOR, factor});
}
