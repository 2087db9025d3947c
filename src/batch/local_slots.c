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

struct rehearsal {
    pid_t *pids; /* by slot; 0 once reaped */
    int count;
    int running;
    int status;
    int killed_by; /* the signal that killed slot 0, or 0 */
};

static void rehearsal_signal(const struct rehearsal *rehearsal, int signo)
{
    for (int i = 0; i < rehearsal->count; i++) {
        if (rehearsal->pids[i] > 0)
            kill(rehearsal->pids[i], signo);
    }
}

static void rehearsal_note_exit(struct rehearsal *rehearsal, int index,
                                int wait_status)
{
    rehearsal->pids[index] = 0;
    rehearsal->running--;
    if (index != 0)
        return;
    rehearsal->killed_by = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    rehearsal->status =
        WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : STATUS_SLOT_LOST;
    /* Slot 0 leaves last, so whoever is left has no job to wait for. */
    rehearsal_signal(rehearsal, SIGTERM);
    rehearsal_signal(rehearsal, SIGCONT);
}

static void rehearsal_reap(struct rehearsal *rehearsal)
{
    int wait_status = 0;
    pid_t pid = 0;

    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0) {
        for (int i = 0; i < rehearsal->count; i++) {
            if (rehearsal->pids[i] == pid)
                rehearsal_note_exit(rehearsal, i, wait_status);
        }
    }
}

static void rehearsal_wait(struct rehearsal *rehearsal)
{
    sigset_t signals;

    signals_handled(&signals);
    while (rehearsal->running > 0) {
        bool is_over = rehearsal->pids[0] == 0;
        int signo = sigtimedwait(&signals, NULL, is_over ? &patience : NULL);

        if (signo == SIGCHLD)
            rehearsal_reap(rehearsal);
        else if (signo > 0 && rehearsal->pids[0] > 0)
            kill(rehearsal->pids[0], signo);
        else if (signo < 0 && is_over)
            rehearsal_signal(rehearsal, SIGKILL);
    }
}

static void rehearsal_report(const struct rehearsal *rehearsal)
{
    char *name = text_signal_name(rehearsal->killed_by);

    log_msg("the launcher of slot 0 was killed by %s; ending the job", name);
    free(name);
}

/* Returns the slot's number in a child, and -1 in the parent. */
static int rehearsal_start(struct rehearsal *rehearsal, struct error *error)
{
    pid_t parent = getpid();

    for (int i = 0; i < rehearsal->count; i++) {
        pid_t pid = fork();

        if (pid < 0) {
            error_set_errno(error, "cannot start slot %d of the rehearsal", i);
            rehearsal_signal(rehearsal, SIGKILL);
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
        rehearsal->pids[i] = pid;
        rehearsal->running++;
    }
    return -1;
}

bool rehearsal_fork(struct slot *slot, int *status)
{
    struct error error = {0};
    struct rehearsal rehearsal = {
        .pids = xcalloc((size_t)slot->count, sizeof(pid_t)),
        .count = slot->count,
    };
    int index = rehearsal_start(&rehearsal, &error);

    if (index < 0)
        rehearsal_wait(&rehearsal);
    free(rehearsal.pids);
    if (index >= 0) {
        slot->index = index;
        return true;
    }
    if (error.status)
        log_msg("%s", error.text);
    else if (rehearsal.killed_by)
        rehearsal_report(&rehearsal);
    *status = error.status ? error.status : rehearsal.status;
    return false;
}
