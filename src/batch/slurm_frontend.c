#include "batch/slurm_frontend.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "batch/slurm.h"
#include "batch/slurm_srun.h"

enum { CHUNK_SIZE = 65536, STALL_MS = 5000 };

struct front {
    struct srun srun;
    int signal_fd;
    char *step; /* NULL until slot 0 has said */
    bool awaits_record;
    int ended_by; /* a signal, or 0 */

    struct buf input;    /* for srun */
    struct buf preamble; /* its output, while lines for us may come */
    int status;          /* ours in place of srun's, or 0 */
};

static bool front_is_introduced(const struct front *front)
{
    return front->step && !front->awaits_record;
}

/* srun would answer SIGTERM by killing the ranks at once.  A job that Slurm is
 * ending takes no more signals, and its ranks have had this one. */
static void front_signal(struct front *front, int signo, pid_t sender)
{
    if (signals_is_terminating(signo))
        front->ended_by = signo;
    if (front->step &&
        (srun_signal(front->step, signo) == 0 || slurm_is_daemon(sender)))
        return;
    if (signals_is_terminating(signo)) {
        front->status =
            front->status ? front->status : STATUS_SIGNALLED + signo;
        kill(front->srun.pid, SIGTERM);
    }
}

static void front_take_signals(struct front *front)
{
    struct signalfd_siginfo info;

    while (read(front->signal_fd, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo != SIGCHLD)
            front_signal(front, (int)info.ssi_signo, (pid_t)info.ssi_pid);
    }
}

/* Signals pass meanwhile.  After one that ends the job, a stalled reader loses
 * the output. */
static bool front_await_reader(struct front *front)
{
    struct pollfd fds[] = {{.fd = front->signal_fd, .events = POLLIN},
                           {.fd = STDOUT_FILENO, .events = POLLOUT}};

    while (!front->status && !fds[1].revents) {
        if (poll(fds, COUNT_OF(fds), front->ended_by ? STALL_MS : -1) == 0)
            front->status = STATUS_SIGNALLED + front->ended_by;
        if (fds[0].revents)
            front_take_signals(front);
    }
    return !front->status;
}

static void front_lose_stdout(struct front *front)
{
    struct error error;

    front->status =
        errno == EPIPE ? STATUS_SIGNALLED + SIGPIPE : STATUS_LAUNCH_FAILED;
    if (errno != EPIPE) {
        error_set_errno(&error, "cannot write to stdout");
        log_msg("%s", error.text);
    }
    kill(front->srun.pid, SIGTERM);
}

/* A pipe that has room takes PIPE_BUF without blocking. */
static void front_print(struct front *front, const char *data, size_t length)
{
    while (length > 0 && front_await_reader(front)) {
        size_t piece = length < PIPE_BUF ? length : PIPE_BUF;

        if (file_write_all(STDOUT_FILENO, data, piece) < 0)
            front_lose_stdout(front);
        data += piece;
        length -= piece;
    }
}

/* Others' lines, as from the site's prolog, may come between ours. */
static void front_read_preamble(struct front *front)
{
    struct buf *text = &front->preamble;
    const char *newline = NULL;

    while (!front_is_introduced(front) &&
           (newline = memchr(buf_text(text), '\n', text->length))) {
        size_t length = (size_t)(newline - text->data) + 1;

        if (!front->step && text_starts_with(text->data, FRONT_STEP)) {
            front->step = xstrndup(text->data + strlen(FRONT_STEP),
                                   length - strlen(FRONT_STEP) - 1);
        } else if (text_starts_with(text->data, FRONT_RECORD)) {
            buf_append(&front->input, text->data + strlen(FRONT_RECORD),
                       length - strlen(FRONT_RECORD));
            front->awaits_record = false;
        } else {
            front_print(front, text->data, length);
        }
        buf_consume(text, length);
    }
    if (front_is_introduced(front) || front->srun.output < 0) {
        front_print(front, text->data, text->length);
        buf_release(text);
    }
}

static void front_take_output(struct front *front)
{
    char chunk[CHUNK_SIZE];
    ssize_t got = read(front->srun.output, chunk, sizeof(chunk));

    if (got <= 0)
        file_close(&front->srun.output);
    if (front_is_introduced(front)) {
        front_print(front, chunk, got > 0 ? (size_t)got : 0);
    } else {
        buf_append(&front->preamble, chunk, got > 0 ? (size_t)got : 0);
        front_read_preamble(front);
    }
}

static void front_take_input(struct front *front)
{
    char chunk[CHUNK_SIZE];
    ssize_t got = read(STDIN_FILENO, chunk, sizeof(chunk));

    if (got > 0)
        buf_append(&front->input, chunk, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        file_close(&front->srun.input);
}

static void front_give_input(struct front *front)
{
    ssize_t sent =
        write(front->srun.input, front->input.data, front->input.length);

    if (sent > 0)
        buf_consume(&front->input, (size_t)sent);
    else if (errno != EAGAIN)
        file_close(&front->srun.input);
}

static void front_step(struct front *front)
{
    bool has_input = front->input.length > 0;
    bool wants_input =
        !has_input && front->srun.input >= 0 && front_is_introduced(front);
    struct pollfd fds[] = {
        {.fd = front->signal_fd, .events = POLLIN},
        {.fd = front->srun.output, .events = POLLIN},
        {.fd = has_input ? front->srun.input : -1, .events = POLLOUT},
        {.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN},
    };
    void (*const handlers[])(struct front *) = {
        front_take_signals, front_take_output, front_give_input,
        front_take_input};

    poll(fds, COUNT_OF(fds), -1);
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i].revents)
            handlers[i](front);
    }
}

static int front_open(struct front *front, char *const *arguments,
                      struct error *error)
{
    const char *nodes = getenv("SLURM_JOB_NUM_NODES");
    int node_count = 0;
    sigset_t signals;

    if (text_to_int(nodes, 1, SLOTS_MAX, &node_count) < 0 ||
        !getenv("SLURM_TASKS_PER_NODE"))
        return error_set(error,
                         "SLURM_JOB_NUM_NODES and SLURM_TASKS_PER_NODE do not "
                         "describe an allocation of at most %d nodes; keep "
                         "Slurm's variables, or use --local",
                         SLOTS_MAX);
    front->awaits_record = node_count > 1;
    /* In a terminal's background, reading then fails instead of stopping us. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTTIN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signals_handled(&signals);
    front->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (front->signal_fd < 0)
        return error_set_errno(error, "cannot listen for signals");
    return srun_start(&front->srun, node_count, arguments, error);
}

static int front_judge(const struct front *front, int wait_status)
{
    if (front->status)
        return front->status;
    /* Before slot 0 spoke, srun's own failure is all that there is. */
    if (!front->step)
        return STATUS_LAUNCH_FAILED;
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : STATUS_SLOT_LOST;
}

int front_run(char *const *arguments)
{
    struct front front = {.srun = {.input = -1, .output = -1}, .signal_fd = -1};
    struct error error = {0};
    int wait_status = 0;

    if (front_open(&front, arguments, &error) < 0) {
        log_msg("%s", error.text);
    } else {
        while (front.srun.output >= 0)
            front_step(&front);
        waitpid(front.srun.pid, &wait_status, 0);
        if (!front.step && !front.status)
            log_msg("srun did not start the launchers, for the reason above; "
                    "every node needs " PACKAGE_NAME " under the same path");
    }
    int status = front_judge(&front, wait_status);
    file_close(&front.srun.input);
    file_close(&front.signal_fd);
    buf_release(&front.input);
    buf_release(&front.preamble);
    free(front.step);
    return status;
}
