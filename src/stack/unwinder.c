/* Both ends of the socket that is the unwinder's stdin.  A packet is a length
 * and that many bytes.  A request has a packed sample, and carries a descriptor
 * of the process's memory, which only an ancestor may be allowed to open.  The
 * reply has the text. */
#include "stack/unwinder.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timer.h"
#include "host/cgroup.h"
#include "host/procfs.h"
#include "stack/unwind.h"

enum {
    PACKET_SIZE_MAX = 16 << 20,
    HEAP_SIZE_MIN = 4 << 20,
    HEAP_SIZE_MAX = 256 << 20,
    STATUS_NO_LIBRARY = 3,
    LIFETIME_SECONDS = 60,
};

struct unwinder {
    pid_t pid; /* 0 if there is no process */
    int fd;
    double deadline;
    bool is_short_of_memory;
};

union descriptor_control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static bool socket_await(const struct unwinder *end, short events)
{
    double left = end->deadline - timer_now();

    return left > 0 && poll(&(struct pollfd){end->fd, events, 0}, 1,
                            (int)(left * 1000) + 1) > 0;
}

/* Send BODY, with the descriptor FD unless that is -1. */
static bool packet_send(const struct unwinder *end, const struct buf *body,
                        int fd)
{
    size_t length = body->length;
    union descriptor_control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov =
                                 &(struct iovec){&length, sizeof(length)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd < 0 ? 0 : sizeof(control)};

    control.header.cmsg_len = CMSG_LEN(sizeof(fd));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    if (sendmsg(end->fd, &message, MSG_NOSIGNAL) != sizeof(length))
        return false;
    for (size_t sent = 0; sent < length;) {
        ssize_t count = socket_await(end, POLLOUT)
                            ? send(end->fd, body->data + sent, length - sent,
                                   MSG_NOSIGNAL | MSG_DONTWAIT)
                            : -1;

        if (count < 0)
            return false;
        sent += (size_t)count;
    }
    return true;
}

/* Fill BODY, which is empty.  Store any descriptor in *FD, unless FD is NULL.
 */
static bool packet_receive(const struct unwinder *end, struct buf *body,
                           int *fd)
{
    size_t length = 0;
    union descriptor_control control;
    struct msghdr message = {.msg_iov =
                                 &(struct iovec){&length, sizeof(length)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fd ? sizeof(control) : 0};

    if (!socket_await(end, POLLIN) ||
        recvmsg(end->fd, &message, 0) != sizeof(length) ||
        length > PACKET_SIZE_MAX)
        return false;
    if (fd && message.msg_controllen > 0)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    char *bytes = buf_extend(body, length);
    for (size_t got = 0; got < length;) {
        ssize_t count = socket_await(end, POLLIN)
                            ? read(end->fd, bytes + got, length - got)
                            : -1;

        if (count <= 0)
            return false;
        got += (size_t)count;
    }
    return true;
}

/* The unwinder's memory counts toward the slot's limit, and HTCondor has the
 * kernel kill all of a slot's processes if they exceed that. */
static uint64_t heap_size_allowed(void)
{
    struct cgroup group = cgroup_find_memory_limit();
    uint64_t size = HEAP_SIZE_MAX;

    if (group.path) {
        uint64_t used = cgroup_read_memory(&group);

        size = MIN(size, (group.limit - MIN(used, group.limit)) / 2);
    }
    cgroup_release(&group);
    return MAX(size, HEAP_SIZE_MIN);
}

struct unwinder *unwinder_create(bool reads_dwarf, double deadline)
{
    struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));
    struct strv argv = {0};
    posix_spawn_file_actions_t actions;
    int ends[2] = {-1, -1};

    strv_append(&argv, UNWINDER_NAME);
    strv_append(&argv, reads_dwarf ? "lines" : "functions");
    posix_spawn_file_actions_init(&actions);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
            posix_spawn_file_actions_addopen(&actions, fd, "/dev/null",
                                             O_WRONLY, 0);
        if (posix_spawn(&unwinder->pid, "/proc/self/exe", &actions, NULL,
                        argv.items, environ) != 0)
            unwinder->pid = 0;
    }
    posix_spawn_file_actions_destroy(&actions);
    strv_release(&argv);
    file_close(&ends[1]);
    unwinder->fd = ends[0];
    unwinder->deadline = deadline;
    unwinder->is_short_of_memory = heap_size_allowed() < HEAP_SIZE_MAX;
    return unwinder;
}

/* The process may be stuck in a file system, so this does not wait for it.  The
 * main thread inherits and reaps it when the calling thread exits. */
void unwinder_destroy(struct unwinder *unwinder)
{
    if (unwinder->pid)
        kill(unwinder->pid, SIGKILL);
    file_close(&unwinder->fd);
    free(unwinder);
}

static const char *unwinder_explain_failure(struct unwinder *unwinder)
{
    int status = 0;

    if (!unwinder->pid)
        return "the unwinder could not be started";
    if (timer_now() >= unwinder->deadline)
        return "reading the program's files took too long";
    kill(unwinder->pid, SIGKILL);
    waitpid(unwinder->pid, &status, 0);
    unwinder->pid = 0;
    if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_NO_LIBRARY)
        return "this host lacks " UNWINDER_LIBRARY "; install elfutils";
    return unwinder->is_short_of_memory
               ? "the unwinder crashed, probably since the slot has little "
                 "free memory"
               : "the unwinder crashed";
}

const char *unwinder_print(struct unwinder *unwinder,
                           const struct process_sample *sample, struct buf *out)
{
    struct buf request = {0};
    struct buf reply = {0};
    int memory_fd = process_open(sample->pid, "mem");

    sample_pack(sample, &request);
    bool has_reply = unwinder->pid &&
                     packet_send(unwinder, &request, memory_fd) &&
                     packet_receive(unwinder, &reply, NULL);
    if (has_reply)
        buf_append(out, buf_text(&reply), reply.length);
    file_close(&memory_fd);
    buf_release(&request);
    buf_release(&reply);
    return has_reply ? NULL : unwinder_explain_failure(unwinder);
}

/* The heap limit is added to the present size, which under a sanitizer is
 * vast. */
static void process_confine(void)
{
    struct buf status = {0};
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    file_write_all(fd, "1000", strlen("1000"));
    file_close(&fd);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, UNWINDER_NAME);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    process_read(getpid(), "status", &status);
    const char *field = strstr(buf_text(&status), "VmData:");
    rlim_t size = heap_size_allowed();
    if (field)
        size += strtoull(field + strlen("VmData:"), NULL, 10) << 10;
    setrlimit(RLIMIT_DATA, &(struct rlimit){size, size});
    buf_release(&status);
    /* libdw would ask these servers for missing debug information. */
    unsetenv("DEBUGINFOD_URLS");
}

int unwinder_main(char *const *argv)
{
    const struct unwinder end = {.fd = STDIN_FILENO,
                                 .deadline = timer_now() + LIFETIME_SECONDS};
    struct symbols symbols = {.reads_dwarf =
                                  argv[0] && strcmp(argv[0], "lines") == 0};
    struct buf request = {0};
    int memory_fd = -1;

    process_confine();
    if (!dlopen(UNWINDER_LIBRARY, RTLD_LAZY | RTLD_GLOBAL))
        return STATUS_NO_LIBRARY;
    while (packet_receive(&end, &request, &memory_fd)) {
        struct reader reader = reader_of(request.data, request.length);
        struct process_sample sample = {0};
        struct buf reply = {0};

        sample_unpack(&sample, &reader);
        unwind_process(&sample, memory_fd, &symbols, &reply);
        packet_send(&end, &reply, -1);
        sample_release(&sample);
        buf_release(&reply);
        buf_release(&request);
        file_close(&memory_fd);
    }
    _exit(EXIT_SUCCESS);
}
