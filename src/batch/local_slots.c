#include "batch/local_slots.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"

/* How long the other slots get to clean up after slot 0 has exited. */
static const struct timespec cleanup_timeout = {.tv_sec = 5};

struct local_slots {
    pid_t *pids; /* by slot; 0 once reaped */
    int count;
    int running;
    int status;
    int killed_by; /* the signal that killed slot 0, or 0 */
};

static void local_slots_signal(const struct local_slots *slots, int signo)
{
    for (int i = 0; i < slots->count; i++) {
        if (slots->pids[i] > 0)
            kill(slots->pids[i], signo);
    }
}

static void local_slots_note_exit(struct local_slots *slots, int index,
                                  int wait_status)
{
    slots->pids[index] = 0;
    slots->running--;
    if (index != 0)
        return;
    slots->killed_by = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    slots->status =
        WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : STATUS_SLOT_LOST;
    /* Slot 0 normally exits last, so any remaining slot has no job to wait
     * for. */
    local_slots_signal(slots, SIGTERM);
    local_slots_signal(slots, SIGCONT);
}

static void local_slots_reap(struct local_slots *slots)
{
    int wait_status = 0;
    pid_t pid = 0;

    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0) {
        for (int i = 0; i < slots->count; i++) {
            if (slots->pids[i] == pid)
                local_slots_note_exit(slots, i, wait_status);
        }
    }
}

static void local_slots_wait(struct local_slots *slots)
{
    sigset_t signals;

    signals_handled(&signals);
    while (slots->running > 0) {
        bool slot0_exited = slots->pids[0] == 0;
        int signo = sigtimedwait(&signals, NULL,
                                 slot0_exited ? &cleanup_timeout : NULL);

        if (signo == SIGCHLD)
            local_slots_reap(slots);
        else if (signo > 0 && slots->pids[0] > 0)
            kill(slots->pids[0], signo);
        else if (signo < 0 && slot0_exited)
            local_slots_signal(slots, SIGKILL);
    }
}

static void local_slots_log_killed(const struct local_slots *slots)
{
    char *name = text_signal_name(slots->killed_by);

    log_msg("the launcher of slot 0 was killed by %s; ending the job", name);
    free(name);
}

/* Fork the slots.  Return the slot's index in a child, and -1 in the parent. */
static int local_slots_start(struct local_slots *slots, struct error *error)
{
    pid_t parent = getpid();

    for (int i = 0; i < slots->count; i++) {
        pid_t pid = fork();

        if (pid < 0) {
            error_set_errno(error, "cannot start slot %d for --slots", i);
            local_slots_signal(slots, SIGKILL);
            break;
        }
        if (pid == 0) {
            /* Leave the terminal's process group, so that Ctrl-C reaches the
             * job only once, through the parent. */
            setpgid(0, 0);
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (getppid() != parent)
                _exit(STATUS_SLOT_LOST);
            return i;
        }
        slots->pids[i] = pid;
        slots->running++;
    }
    return -1;
}

bool local_slots_fork(struct slot *slot, int *status)
{
    struct error error = {0};
    struct local_slots slots = {
        .pids = xcalloc((size_t)slot->count, sizeof(pid_t)),
        .count = slot->count,
    };
    int index = local_slots_start(&slots, &error);

    if (index < 0)
        local_slots_wait(&slots);
    free(slots.pids);
    if (index >= 0) {
        slot->index = index;
        return true;
    }
    if (error.status)
        log_error(&error);
    else if (slots.killed_by)
        local_slots_log_killed(&slots);
    *status = error.status ? error.status : slots.status;
    return false;
}
