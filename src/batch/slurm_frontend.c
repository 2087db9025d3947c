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

struct frontend {
    struct srun srun;
    int signal_fd;
    char *step;           /* the step id; NULL until slot 0 has sent it */
    char *proxies_prefix; /* the tag and FRONTEND_HAS_PROXIES */
    char *failed_prefix;  /* the tag and FRONTEND_FAILED */
    int awaited_notes;
    int end_signal; /* the terminating signal received, or 0 */

    struct buf input;    /* bytes waiting to go to srun's stdin */
    struct buf preamble; /* srun's output, until the handshake is done */
    int status;          /* exit status that overrides srun's, or 0 */
};

/* The handshake is slot 0's FRONTEND_STEP and FRONTEND_NOTE lines. */
static bool frontend_handshake_is_done(const struct frontend *frontend)
{
    return frontend->step && frontend->awaited_notes <= 0;
}

/* Forward a signal with scancel, because srun reacts to SIGTERM by killing the
 * ranks at once.  scancel fails for a job that Slurm is ending, but then
 * slurmstepd has already sent the signal to the ranks. */
static void frontend_signal(struct frontend *frontend, int signo, pid_t sender)
{
    if (signals_is_terminating(signo))
        frontend->end_signal = signo;
    if (frontend->step &&
        (srun_signal(frontend->step, signo) == 0 || slurm_is_daemon(sender)))
        return;
    if (signals_is_terminating(signo)) {
        frontend->status =
            frontend->status ? frontend->status : STATUS_SIGNALLED + signo;
        kill(frontend->srun.pid, SIGTERM);
    }
}

static void frontend_read_signals(struct frontend *frontend)
{
    struct signalfd_siginfo info;

    while (read(frontend->signal_fd, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo != SIGCHLD)
            frontend_signal(frontend, (int)info.ssi_signo, (pid_t)info.ssi_pid);
    }
}

/* Wait until stdout is writable, forwarding signals meanwhile.  Return false if
 * the output is to be dropped, as it is when the reader stalls after a
 * terminating signal. */
static bool frontend_await_reader(struct frontend *frontend)
{
    struct pollfd fds[] = {{.fd = frontend->signal_fd, .events = POLLIN},
                           {.fd = STDOUT_FILENO, .events = POLLOUT}};

    while (!frontend->status && !fds[1].revents) {
        if (poll(fds, COUNT_OF(fds), frontend->end_signal ? STALL_MS : -1) == 0)
            frontend->status = STATUS_SIGNALLED + frontend->end_signal;
        if (fds[0].revents)
            frontend_read_signals(frontend);
    }
    return !frontend->status;
}

static void frontend_fail_stdout(struct frontend *frontend)
{
    struct error error;

    frontend->status =
        errno == EPIPE ? STATUS_SIGNALLED + SIGPIPE : STATUS_LAUNCH_FAILED;
    if (errno != EPIPE) {
        error_set_errno(&error, "cannot write to stdout");
        log_error(&error);
    }
    kill(frontend->srun.pid, SIGTERM);
}

/* Write in pieces of PIPE_BUF, which a writable pipe accepts without
 * blocking. */
static void frontend_print(struct frontend *frontend, const char *data,
                           size_t length)
{
    while (length > 0 && frontend_await_reader(frontend)) {
        size_t piece = length < PIPE_BUF ? length : PIPE_BUF;

        if (file_write_all(STDOUT_FILENO, data, piece) < 0)
            frontend_fail_stdout(frontend);
        data += piece;
        length -= piece;
    }
}

/* Pass on output, up to any FRONTEND_FAILED line.  That line ends the launchers
 * that are still to join.  A NUL must follow TEXT somewhere. */
static void frontend_relay(struct frontend *frontend, const char *text,
                           size_t length)
{
    size_t prefix_length = strlen(frontend->failed_prefix);
    const char *line =
        memmem(text, length, frontend->failed_prefix, prefix_length);

    frontend_print(frontend, text, line ? (size_t)(line - text) : length);
    if (!line || !frontend->step)
        return;
    if (!frontend->status)
        frontend->status = (int)strtol(line + prefix_length, NULL, 10);
    srun_signal(frontend->step, SIGTERM);
}

/* Extract the handshake lines, and pass on any others, such as the output of
 * the site's prolog. */
static void frontend_parse_preamble(struct frontend *frontend)
{
    struct buf *text = &frontend->preamble;
    const char *newline = NULL;

    while (!frontend_handshake_is_done(frontend) &&
           (newline = memchr(buf_text(text), '\n', text->length))) {
        size_t length = (size_t)(newline - text->data) + 1;

        if (!frontend->step && text_starts_with(text->data, FRONTEND_STEP)) {
            frontend->step = xstrndup(text->data + strlen(FRONTEND_STEP),
                                      length - strlen(FRONTEND_STEP) - 1);
        } else if (text_starts_with(text->data, FRONTEND_NOTE)) {
            buf_append(&frontend->input, text->data + strlen(FRONTEND_NOTE),
                       length - strlen(FRONTEND_NOTE));
            frontend->awaited_notes--;
        } else if (text_starts_with(text->data, frontend->proxies_prefix)) {
            frontend->awaited_notes++;
        } else {
            frontend_relay(frontend, text->data, length);
        }
        buf_consume(text, length);
    }
    if (frontend_handshake_is_done(frontend) || frontend->srun.output < 0) {
        frontend_relay(frontend, buf_text(text), text->length);
        buf_release(text);
    }
}

static void frontend_read_output(struct frontend *frontend)
{
    char chunk[CHUNK_SIZE];
    ssize_t got = read(frontend->srun.output, chunk, sizeof(chunk) - 1);
    size_t length = got > 0 ? (size_t)got : 0;

    chunk[length] = '\0';
    if (got <= 0)
        file_close(&frontend->srun.output);
    if (frontend_handshake_is_done(frontend)) {
        frontend_relay(frontend, chunk, length);
    } else {
        buf_append(&frontend->preamble, chunk, length);
        frontend_parse_preamble(frontend);
    }
}

static void frontend_read_input(struct frontend *frontend)
{
    char chunk[CHUNK_SIZE];
    ssize_t got = read(STDIN_FILENO, chunk, sizeof(chunk));

    if (got > 0)
        buf_append(&frontend->input, chunk, (size_t)got);
    else if (got == 0 || errno != EAGAIN)
        file_close(&frontend->srun.input);
}

static void frontend_write_input(struct frontend *frontend)
{
    ssize_t sent = write(frontend->srun.input, frontend->input.data,
                         frontend->input.length);

    if (sent > 0)
        buf_consume(&frontend->input, (size_t)sent);
    else if (errno != EAGAIN)
        file_close(&frontend->srun.input);
}

static void frontend_poll(struct frontend *frontend)
{
    bool has_input = frontend->input.length > 0;
    bool wants_input = !has_input && frontend->srun.input >= 0 &&
                       frontend_handshake_is_done(frontend);
    struct pollfd fds[] = {
        {.fd = frontend->signal_fd, .events = POLLIN},
        {.fd = frontend->srun.output, .events = POLLIN},
        {.fd = has_input ? frontend->srun.input : -1, .events = POLLOUT},
        {.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN},
    };
    void (*const handlers[])(struct frontend *) = {
        frontend_read_signals, frontend_read_output, frontend_write_input,
        frontend_read_input};

    poll(fds, COUNT_OF(fds), -1);
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i].revents)
            handlers[i](frontend);
    }
}

/* No earlier launch, whose log a rank may print, has had the same tag. */
static void frontend_make_tag(struct frontend *frontend)
{
    char *tag = xasprintf(PACKAGE_NAME "[%.20s.%d]", getenv("SLURM_JOB_ID"),
                          (int)getpid());

    setenv(FRONTEND_TAG_VARIABLE, tag, 1);
    frontend->proxies_prefix = xasprintf("%s" FRONTEND_HAS_PROXIES, tag);
    frontend->failed_prefix = xasprintf("%s" FRONTEND_FAILED, tag);
    free(tag);
}

static int frontend_open(struct frontend *frontend, char *const *arguments,
                         struct error *error)
{
    const char *nodes = getenv("SLURM_JOB_NUM_NODES");
    int node_count = 0;
    sigset_t signals;

    if (text_to_int(nodes, 1, SLOTS_MAX, &node_count) < 0 ||
        !getenv("SLURM_TASKS_PER_NODE")) {
        error_set(error,
                  "SLURM_JOB_NUM_NODES and SLURM_TASKS_PER_NODE do not "
                  "describe an allocation of at most %d nodes",
                  SLOTS_MAX);
        return error_set_hint(error, "keep Slurm's variables, or use --local");
    }
    frontend->awaited_notes = node_count > 1;
    /* Block SIGTTIN, so that reading the terminal from the background fails
     * instead of stopping this process. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTTIN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signals_handled(&signals);
    frontend->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (frontend->signal_fd < 0)
        return error_set_errno(error, "cannot listen for signals");
    frontend_make_tag(frontend);
    return srun_start(&frontend->srun, node_count, arguments, error);
}

static int frontend_exit_status(const struct frontend *frontend,
                                int wait_status)
{
    if (frontend->status)
        return frontend->status;
    /* If slot 0 never sent its step id, srun failed to start the launchers. */
    if (!frontend->step)
        return STATUS_LAUNCH_FAILED;
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : STATUS_SLOT_LOST;
}

int frontend_run(char *const *arguments)
{
    struct frontend frontend = {.srun = {.input = -1, .output = -1},
                                .signal_fd = -1};
    struct error error = {0};
    int wait_status = 0;

    if (frontend_open(&frontend, arguments, &error) < 0) {
        log_error(&error);
    } else {
        while (frontend.srun.output >= 0)
            frontend_poll(&frontend);
        waitpid(frontend.srun.pid, &wait_status, 0);
        if (!frontend.step && !frontend.status)
            log_msg("srun did not start the launchers, for the reason above; "
                    "every node needs " PACKAGE_NAME " under the same path");
    }
    int status = frontend_exit_status(&frontend, wait_status);
    file_close(&frontend.srun.input);
    file_close(&frontend.signal_fd);
    buf_release(&frontend.input);
    buf_release(&frontend.preamble);
    free(frontend.step);
    free(frontend.proxies_prefix);
    free(frontend.failed_prefix);
    return status;
}
