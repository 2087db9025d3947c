#include "batch/local_slots.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"

/* For the other slots to clean up, once slot 0 has gone. */
static const struct timespec patience = {.tv_sec = 5};

struct local_slots {
    pid_t *pids; /* by slot; 0 once reaped */
    int count;
    int running;
    int status;
    int killed_by; /* the signal that killed slot 0, or 0 */
};

static void local_slots_signal(const struct local_slots *local_slots, int signo)
{
    for (int i = 0; i < local_slots->count; i++) {
        if (local_slots->pids[i] > 0)
            kill(local_slots->pids[i], signo);
    }
}

static void local_slots_note_exit(struct local_slots *local_slots, int index,
                                  int wait_status)
{
    local_slots->pids[index] = 0;
    local_slots->running--;
    if (index != 0)
        return;
    local_slots->killed_by =
        WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    local_slots->status =
        WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : STATUS_SLOT_LOST;
    /* Slot 0 leaves last, so whoever is left has no job to wait for. */
    local_slots_signal(local_slots, SIGTERM);
    local_slots_signal(local_slots, SIGCONT);
}

static void local_slots_reap(struct local_slots *local_slots)
{
    int wait_status = 0;
    pid_t pid = 0;

    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0) {
        for (int i = 0; i < local_slots->count; i++) {
            if (local_slots->pids[i] == pid)
                local_slots_note_exit(local_slots, i, wait_status);
        }
    }
}

static void local_slots_wait(struct local_slots *local_slots)
{
    sigset_t signals;

    signals_handled(&signals);
    while (local_slots->running > 0) {
        bool is_over = local_slots->pids[0] == 0;
        int signo = sigtimedwait(&signals, NULL, is_over ? &patience : NULL);

        if (signo == SIGCHLD)
            local_slots_reap(local_slots);
        else if (signo > 0 && local_slots->pids[0] > 0)
            kill(local_slots->pids[0], signo);
        else if (signo < 0 && is_over)
            local_slots_signal(local_slots, SIGKILL);
    }
}

static void local_slots_report(const struct local_slots *local_slots)
{
    char *name = text_signal_name(local_slots->killed_by);

    log_msg("the launcher of slot 0 was killed by %s; ending the job", name);
    free(name);
}

/* Returns the slot's number in a child, and -1 in the parent. */
static int local_slots_start(struct local_slots *local_slots,
                             struct error *error)
{
    pid_t parent = getpid();

    for (int i = 0; i < local_slots->count; i++) {
        pid_t pid = fork();

        if (pid < 0) {
            error_set_errno(error, "cannot start slot %d of the rehearsal", i);
            local_slots_signal(local_slots, SIGKILL);
            break;
        }
        if (pid == 0) {
            /* Ctrl-C must reach the job once, through us. */
            setpgid(0, 0);
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (getppid() != parent)
                _exit(STATUS_SLOT_LOST);
            return i;
        }
        local_slots->pids[i] = pid;
        local_slots->running++;
    }
    return -1;
}

bool local_slots_fork(struct slot *slot, int *status)
{
    struct error error = {0};
    struct local_slots local_slots = {
        .pids = xcalloc((size_t)slot->count, sizeof(pid_t)),
        .count = slot->count,
    };
    int index = local_slots_start(&local_slots, &error);

    if (index < 0)
        local_slots_wait(&local_slots);
    free(local_slots.pids);
    if (index >= 0) {
        slot->index = index;
        return true;
    }
    if (error.status)
        log_error(&error);
    else if (local_slots.killed_by)
        local_slots_report(&local_slots);
    *status = error.status ? error.status : local_slots.status;
    return false;
}
