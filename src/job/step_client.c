#include "job/step_client.h"

#include <errno.h>
#include <libgen.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/job_limits.h"
#include "base/log.h"
#include "base/signals.h"
#include "env/script_env.h"
#include "host/network.h"
#include "host/procfs.h"
#include "job/proto/step_socket.h"
#include "mesh/message.h"

enum { NO_STATUS = -1, READ_SIZE = 4096 };

struct step_client {
    int fd;
    struct buf in;
    bool is_input_wanted;
    int status;
};

/* A job that a script submits may inherit its variables, and may even run on
 * the same host.  The launcher adopts orphans, so it is always an ancestor of
 * its own script's processes.  Its PID is 0 from within a container. */
static bool launcher_is_own(pid_t launcher)
{
    struct process process = {.parent = getppid()};

    while (launcher > 0 && process.parent != launcher) {
        if (process_describe(process.parent, &process) < 0)
            return false;
    }
    return launcher >= 0;
}

static const char *process_started_path(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const char *)getauxval(AT_EXECFN);
}

bool step_client_is_script_command(void)
{
    char *path = xstrdup(process_started_path());
    char *startup = path_resolve(dirname(path), SCRIPT_STARTUP_NAME);
    bool exists = file_is_regular(startup);

    free(startup);
    free(path);
    return exists;
}

/* A process that has lost PCL_MPIRUN may have been started by that path. */
int step_client_connect(void)
{
    const char *mpirun = getenv("PCL_MPIRUN");
    char *path = xstrdup(mpirun ? mpirun : process_started_path());
    struct sockaddr_un address;
    socklen_t size = step_socket_address(dirname(path), &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && (connect(fd, (struct sockaddr *)&address, size) < 0 ||
                    !launcher_is_own(socket_own_peer(fd))))
        file_close(&fd);
    free(path);
    return fd;
}

/* A failure shows when the socket is read. */
static void client_send(const struct step_client *client, enum step_frame kind,
                        struct buf *body)
{
    static const int fds[STEP_FD_COUNT] = {STDOUT_FILENO, STDERR_FILENO};
    union step_fds control = {.header = {.cmsg_len = CMSG_LEN(sizeof(fds)),
                                         .cmsg_level = SOL_SOCKET,
                                         .cmsg_type = SCM_RIGHTS}};
    struct buf frame = {0};

    step_frame_pack(kind, body, &frame);
    memcpy(CMSG_DATA(&control.header), fds, sizeof(fds));
    ssize_t sent = sendmsg(
        client->fd,
        &(struct msghdr){.msg_iov = &(struct iovec){frame.data, frame.length},
                         .msg_iovlen = 1,
                         .msg_control = &control,
                         .msg_controllen =
                             kind == STEP_REQUEST ? sizeof(control) : 0},
        MSG_NOSIGNAL);
    if (sent >= 0)
        file_write_all(client->fd, frame.data + sent,
                       frame.length - (size_t)sent);
    else if (kind == STEP_REQUEST)
        shutdown(client->fd, SHUT_RDWR);
    buf_release(&frame);
    buf_release(body);
}

static bool stdin_is_null(void)
{
    struct stat in;
    struct stat null;

    return fstat(STDIN_FILENO, &in) == 0 && stat("/dev/null", &null) == 0 &&
           S_ISCHR(in.st_mode) && in.st_rdev == null.st_rdev;
}

static void client_send_request(const struct step_client *client,
                                struct step_request request)
{
    const struct process_limits limits = process_limits_read();
    struct buf body = {0};

    if (stdin_is_null())
        request.stdin_rank = NO_STDIN;
    buf_pack_int(&body, MESH_VERSION);
    process_limits_pack(&limits, &body);
    step_request_pack(&request, &body);
    client_send(client, STEP_REQUEST, &body);
}

static void client_send_signal(const struct step_client *client, int signal_fd)
{
    struct signalfd_siginfo info;
    struct buf body = {0};

    if (read(signal_fd, &info, sizeof(info)) != sizeof(info) ||
        info.ssi_signo == SIGCHLD)
        return;
    buf_pack_int(&body, (int)info.ssi_signo);
    client_send(client, STEP_SIGNAL, &body);
}

/* An input that cannot be read ends there. */
static void client_send_input(struct step_client *client)
{
    char bytes[STEP_INPUT_MAX];
    ssize_t got = read(STDIN_FILENO, bytes, sizeof(bytes));
    struct buf body = {0};

    if (got < 0 && errno == EAGAIN)
        return;
    buf_append(&body, bytes, got > 0 ? (size_t)got : 0);
    client_send(client, STEP_INPUT, &body);
    client->is_input_wanted = false;
}

static void client_on_result(struct step_client *client, struct reader *body)
{
    client->status = reader_int(body, 0, STATUS_MAX);
    const char *text = reader_string(body, MESSAGE_TEXT_MAX);

    if (text[0])
        log_msg("%s", text);
}

static void client_receive(struct step_client *client)
{
    char bytes[READ_SIZE];
    ssize_t got = read(client->fd, bytes, sizeof(bytes));
    enum step_frame kind = STEP_RESULT;
    struct reader body;
    int size = 0;

    buf_append(&client->in, bytes, got > 0 ? (size_t)got : 0);
    while ((size = step_frame_unpack(&client->in, &kind, &body)) > 0) {
        if (kind == STEP_RESULT)
            client_on_result(client, &body);
        client->is_input_wanted = kind == STEP_INPUT_WANTED;
        buf_consume(&client->in, (size_t)size);
    }
    if (got > 0 && size == 0)
        return;
    log_msg("the job's launcher has gone, so the step has ended");
    client->status = STATUS_SLOT_LOST;
}

int step_client_run(int fd, const struct step_request *request)
{
    struct step_client client = {.fd = fd, .status = NO_STATUS};
    sigset_t signals;

    signals_handled(&signals);
    int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
    client_send_request(&client, *request);
    while (client.status == NO_STATUS) {
        struct pollfd polled[] = {
            {fd, POLLIN, 0},
            {signal_fd, POLLIN, 0},
            {client.is_input_wanted ? STDIN_FILENO : -1, POLLIN, 0}};

        poll(polled, COUNT_OF(polled), -1);
        if (polled[0].revents)
            client_receive(&client);
        else if (polled[1].revents)
            client_send_signal(&client, signal_fd);
        else if (polled[2].revents)
            client_send_input(&client);
    }
    buf_release(&client.in);
    file_close(&signal_fd);
    file_close(&fd);
    return client.status;
}
