#include "job/query_client.h"

#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "batch/query_socket.h"

int query_client_run(const char *job, enum query_kind kind, bool json)
{
    struct query_request request = {.kind = kind, .json = json};
    struct query_answer answer = {0};
    struct error error = {0};
    int pid = 0;

    signals_restore();
    text_randomize(request.id, sizeof(request.id));
    int fd =
        text_to_int(job, 1, INT_MAX, &pid) < 0 ? -1 : query_socket_connect(pid);
    if (fd < 0)
        error_set(&error, "no launcher of yours has the PID %.80s", job);
    else
        query_socket_ask(fd, &request, &answer, &error);
    file_close(&fd);
    if (error.status)
        log_error(&error);
    else if (answer.status)
        log_msg("%s", buf_text(&answer.text));
    else
        file_write_all(STDOUT_FILENO, answer.text.data, answer.text.length);
    buf_release(&answer.text);
    return error.status ? error.status : answer.status;
}
