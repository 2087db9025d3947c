/* A request is a line of words, in which a backslash escapes a blank or another
 * backslash.  A reply is a line with a number, which is negative for an error.
 * For some requests, that many bytes of data follow. */
#include "batch/condor_chirp.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/strv.h"
#include "base/text.h"
#include "host/network.h"

enum { CONFIG_SIZE_MAX = 1024, NUMBER_LINE_MAX = 16, LOG_TEXT_MAX = 127 };

struct chirp {
    int fd;
};

struct chirp *chirp_create(int fd)
{
    struct chirp *chirp = xcalloc(1, sizeof(*chirp));

    chirp->fd = fd;
    return chirp;
}

void chirp_destroy(struct chirp *chirp)
{
    if (chirp) {
        file_close(&chirp->fd);
        free(chirp);
    }
}

/* Close the connection, so that a late reply cannot be mistaken for the reply
 * to the next request. */
static int chirp_abort(struct chirp *chirp)
{
    file_close(&chirp->fd);
    return CHIRP_BROKEN;
}

static int chirp_send(struct chirp *chirp, const struct buf *bytes)
{
    ssize_t sent = send(chirp->fd, bytes->data, bytes->length, MSG_NOSIGNAL);

    return sent == (ssize_t)bytes->length ? 0 : chirp_abort(chirp);
}

static int chirp_read_number(struct chirp *chirp)
{
    char line[NUMBER_LINE_MAX];
    int number = 0;

    for (size_t i = 0; i < sizeof(line); i++) {
        if (recv(chirp->fd, &line[i], 1, 0) != 1)
            break;
        if (line[i] != '\n')
            continue;
        line[i] = '\0';
        if (text_to_int(line, CHIRP_UNKNOWN, INT_MAX, &number) < 0)
            break;
        return number;
    }
    return chirp_abort(chirp);
}

static void line_add_word(struct buf *line, const char *word)
{
    for (; *word && line->length < CHIRP_REQUEST_MAX; word++) {
        if (strchr(" \t\r\v\f\\", *word))
            buf_append(line, "\\", 1);
        buf_append(line, word, 1);
    }
}

/* Send "VERB WORD[TAIL]" and return the reply's number.  WORD may be any text:
 * it is escaped, and a newline is refused, so it cannot inject a request. */
static int chirp_request(struct chirp *chirp, const char *verb,
                         const char *word, const char *tail)
{
    struct buf line = {0};
    int rc = CHIRP_TOO_BIG;

    if (strchr(word, '\n'))
        return CHIRP_DENIED;
    buf_printf(&line, "%s ", verb);
    line_add_word(&line, word);
    buf_printf(&line, "%s\n", tail);
    if (line.length < CHIRP_REQUEST_MAX)
        rc = chirp_send(chirp, &line);
    buf_release(&line);
    return rc < 0 ? rc : chirp_read_number(chirp);
}

static int chirp_request_status(struct chirp *chirp, const char *verb,
                                const char *word)
{
    int rc = chirp_request(chirp, verb, word, "");

    return rc < 0 ? rc : 0;
}

static int chirp_request_data(struct chirp *chirp, const char *verb,
                              const char *word, struct buf *out)
{
    int length = chirp_request(chirp, verb, word, "");

    if (length <= 0)
        return length;
    if (length > CHIRP_REPLY_MAX)
        return chirp_abort(chirp);
    char *bytes = xcalloc((size_t)length, 1);
    bool complete =
        recv(chirp->fd, bytes, (size_t)length, MSG_WAITALL) == length;
    if (complete)
        buf_append(out, bytes, (size_t)length);
    free(bytes);
    return complete ? 0 : chirp_abort(chirp);
}

static int socket_connect(const struct sockaddr_storage *address,
                          socklen_t size)
{
    const struct timeval timeout = {.tv_sec = CHIRP_SECONDS};
    int fd = socket(address->ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, (const struct sockaddr *)address, size) < 0)
        file_close(&fd);
    return fd;
}

/* WORDS are the address, the port and the cookie. */
static int chirp_log_in(const struct strv *words, struct chirp **chirp)
{
    struct sockaddr_storage address;
    int port = 0;

    if (words->count != 3 ||
        text_to_int(words->items[1], 1, UINT16_MAX, &port) < 0)
        return CHIRP_NO_CONFIG;
    socklen_t size = network_parse(words->items[0], port, &address);
    if (size == 0)
        return CHIRP_NO_CONFIG;
    *chirp = chirp_create(socket_connect(&address, size));
    int rc = chirp_request_status(*chirp, "cookie", words->items[2]);
    if (rc < 0) {
        chirp_destroy(*chirp);
        *chirp = NULL;
    }
    return rc;
}

int chirp_connect(const char *config_path, struct chirp **chirp)
{
    struct buf config = {0};
    struct strv words = {0};

    if (config_path && file_read(config_path, CONFIG_SIZE_MAX, &config) == 0)
        strv_split(&words, buf_text(&config), " \n");
    int rc = chirp_log_in(&words, chirp);
    strv_release(&words);
    buf_release(&config);
    return rc;
}

int chirp_get_attribute(struct chirp *chirp, const char *name, struct buf *out)
{
    return chirp_request_data(chirp, "get_job_attr", name, out);
}

int chirp_set_attribute(struct chirp *chirp, const char *name,
                        const char *expression)
{
    char *verb = xasprintf("set_job_attr %s", name);
    int rc = chirp_request_status(chirp, verb, expression);

    free(verb);
    return rc;
}

int chirp_get_file(struct chirp *chirp, const char *path, struct buf *out)
{
    return chirp_request_data(chirp, "getfile", path, out);
}

int chirp_list(struct chirp *chirp, const char *directory, struct buf *out)
{
    return chirp_request_data(chirp, "getdir", directory, out);
}

/* A stat line has 13 numbers, in the order of struct stat. */
static int chirp_read_stat(struct chirp *chirp, struct stat *info)
{
    enum { MODE = 2, SIZE = 7, MTIME = 11, COUNT = 13 };
    long long numbers[COUNT] = {0};
    char line[COUNT * 21] = "";
    ssize_t length = 0;
    char *next = line;

    for (size_t got = 0; got == 0 || line[got - 1] != '\n';
         got += (size_t)length) {
        length = recv(chirp->fd, line + got, sizeof(line) - 1 - got, 0);
        if (length <= 0)
            return chirp_abort(chirp);
    }
    for (int i = 0; i < COUNT; i++)
        numbers[i] = strtoll(next, &next, 10);
    *info = (struct stat){.st_mode = (mode_t)numbers[MODE],
                          .st_size = numbers[SIZE],
                          .st_mtim.tv_sec = numbers[MTIME]};
    return 0;
}

int chirp_stat(struct chirp *chirp, const char *path, struct stat *info)
{
    int rc = chirp_request(chirp, "stat", path, "");

    return rc < 0 ? rc : chirp_read_stat(chirp, info);
}

int chirp_lstat(struct chirp *chirp, const char *path, struct stat *info)
{
    int rc = chirp_request(chirp, "lstat", path, "");

    return rc < 0 ? rc : chirp_read_stat(chirp, info);
}

int chirp_open(struct chirp *chirp, const char *path)
{
    int fd = chirp_request(chirp, "open", path, " r 0");
    struct stat info;

    return fd < 0 || chirp_read_stat(chirp, &info) == 0 ? fd : CHIRP_BROKEN;
}

static int chirp_request_on(struct chirp *chirp, const char *verb, int fd,
                            const char *tail)
{
    char *word = xasprintf("%d", fd);
    int rc = chirp_request(chirp, verb, word, tail);

    free(word);
    return rc;
}

/* LENGTH is the reply to a request for SIZE bytes. */
static int chirp_receive(struct chirp *chirp, int length, void *bytes,
                         size_t size)
{
    if (length > 0 &&
        ((size_t)length > size ||
         recv(chirp->fd, bytes, (size_t)length, MSG_WAITALL) != length))
        return chirp_abort(chirp);
    return length;
}

int chirp_read(struct chirp *chirp, int fd, void *bytes, size_t size)
{
    char *tail = xasprintf(" %zu", size);
    int length = chirp_request_on(chirp, "read", fd, tail);

    free(tail);
    return chirp_receive(chirp, length, bytes, size);
}

int chirp_read_at(struct chirp *chirp, int fd, void *bytes, size_t size,
                  int offset)
{
    char *tail = xasprintf(" %zu %d", size, offset);
    int length = chirp_request_on(chirp, "pread", fd, tail);

    free(tail);
    return chirp_receive(chirp, length, bytes, size);
}

int chirp_close(struct chirp *chirp, int fd)
{
    return chirp_request_on(chirp, "close", fd, "");
}

int chirp_put_file(struct chirp *chirp, const char *path,
                   const struct buf *contents)
{
    char *tail = xasprintf(" %d %zu", 0600, contents->length);
    int rc = chirp_request(chirp, "putfile", path, tail);

    free(tail);
    if (rc < 0 || contents->length == 0)
        return rc < 0 ? rc : 0;
    if (chirp_send(chirp, contents) < 0)
        return CHIRP_BROKEN;
    int written = chirp_read_number(chirp);
    if (written < 0)
        return written;
    return (size_t)written == contents->length ? 0 : CHIRP_NO_SPACE;
}

int chirp_rename(struct chirp *chirp, const char *from, const char *to)
{
    struct buf verb = {0};

    if (strchr(from, '\n'))
        return CHIRP_DENIED;
    buf_printf(&verb, "rename ");
    line_add_word(&verb, from);
    int rc = chirp_request_status(chirp, verb.data, to);
    buf_release(&verb);
    return rc;
}

int chirp_unlink(struct chirp *chirp, const char *path)
{
    return chirp_request_status(chirp, "unlink", path);
}

int chirp_log(struct chirp *chirp, const char *text)
{
    char *line = text_printable(text);

    line[strnlen(line, LOG_TEXT_MAX)] = '\0';
    int rc = chirp_request_status(chirp, "ulog", line);
    free(line);
    return rc;
}

bool chirp_is_transient(int code)
{
    return code == CHIRP_BROKEN || code == CHIRP_BUSY ||
           code == CHIRP_TRY_AGAIN || code == CHIRP_OFFLINE;
}

const char *chirp_strerror(int code)
{
    switch (code) {
    case CHIRP_UNAUTHENTICATED:
        return "the starter rejected the chirp cookie";
    case CHIRP_DENIED:
        return "permission denied";
    case CHIRP_MISSING:
        return "no such file or directory";
    case CHIRP_TOO_BIG:
        return "the request is too long";
    case CHIRP_NO_SPACE:
        return "the access point's spool is full";
    case CHIRP_DISABLED:
    case CHIRP_NO_CONFIG:
        return "chirp is disabled";
    case CHIRP_BROKEN:
        return "the starter does not respond";
    default:
        return "the access point could not serve the request";
    }
}
