/* The PMI-1 server's connections, command dispatch and simple commands.  pmi.h
 * is its interface. */
#include <errno.h>
#include <event2/event.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/job_limits.h"
#include "base/text.h"
#include "pmi/pmi_private.h"

_Static_assert((int)WORLD_NAME_SIZE <= PMI_NAME_MAX,
               "a world's tag is its KVS name");

static void pmi_conn_close(struct pmi_conn *conn)
{
    if (conn->readable)
        event_free(conn->readable);
    conn->readable = NULL;
    file_close(&conn->fd);
}

void pmi_conn_fail(struct pmi_conn *conn, const char *how, const char *hint)
{
    const struct world *world = conn->pmi->world;

    pmi_conn_close(conn);
    world->ops->protocol_error(conn->rank, how, hint, world->arg);
}

void pmi_conn_reply(struct pmi_conn *conn, const char *format, ...)
{
    va_list args;

    if (conn->has_aborted)
        return;
    va_start(args, format);
    char *line = xvasprintf(format, args);
    va_end(args);

    /* Clients wait for each reply, so the socket always has room. */
    size_t length = strlen(line);
    ssize_t sent = send(conn->fd, line, length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 ? errno == EAGAIN : (size_t)sent < length)
        pmi_conn_fail(conn, "does not read its PMI replies", "");
    free(line);
}

static void on_init(struct pmi_conn *conn, const struct pmi_request *request)
{
    const char *version = pmi_request_get(request, "pmi_version");
    int minor = 1;

    if (!version || strcmp(version, "1") != 0) {
        pmi_conn_fail(conn, "asked for a PMI version other than 1",
                      "build its MPI for PMI-1 or PMIx");
        return;
    }
    if (!world_admit_client(conn->pmi->world, conn->rank))
        return;
    text_to_int(pmi_request_get(request, "pmi_subversion"), 1, INT_MAX, &minor);
    pmi_conn_reply(
        conn, "cmd=response_to_init pmi_version=1 pmi_subversion=%d rc=0\n",
        minor > 1 ? 2 : 1);
}

static void on_get_maxes(struct pmi_conn *conn,
                         const struct pmi_request *request)
{
    pmi_conn_reply(
        conn, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d\n",
        PMI_NAME_MAX, PMI_KEY_MAX, PMI_VALUE_MAX);
}

static void on_get_appnum(struct pmi_conn *conn,
                          const struct pmi_request *request)
{
    pmi_conn_reply(conn, "cmd=appnum rc=0 appnum=%d\n",
                   conn->pmi->world->plan->ranks[conn->rank].app);
}

static void on_get_universe_size(struct pmi_conn *conn,
                                 const struct pmi_request *request)
{
    pmi_conn_reply(conn, "cmd=universe_size rc=0 size=%d\n",
                   conn->pmi->world->plan->capacity);
}

static void on_get_my_kvsname(struct pmi_conn *conn,
                              const struct pmi_request *request)
{
    pmi_conn_reply(conn, "cmd=my_kvsname rc=0 kvsname=%s\n",
                   conn->pmi->world->tag);
}

static void on_put(struct pmi_conn *conn, const struct pmi_request *request)
{
    const char *key = pmi_request_get(request, "key");
    const char *value = pmi_request_get(request, "value");

    if (!key || !value || strlen(key) > PMI_KEY_MAX ||
        strlen(value) > PMI_STORED_MAX) {
        pmi_conn_reply(
            conn,
            "cmd=put_result rc=-1 msg=key_or_value_missing_or_too_long\n");
        return;
    }
    kvs_put(conn->pmi->kvs, key, value);
    if (conn->pmi->put_callback)
        conn->pmi->put_callback(value, conn->pmi->put_arg);
    pmi_conn_reply(conn, "cmd=put_result rc=0 msg=success\n");
}

static void on_get(struct pmi_conn *conn, const struct pmi_request *request)
{
    const char *key = pmi_request_get(request, "key");
    const char *value = key ? kvs_get(conn->pmi->kvs, key) : NULL;

    if (value)
        pmi_conn_reply(conn, PMI_GET_REPLY "%s\n", value);
    else
        pmi_conn_reply(
            conn, "cmd=get_result rc=-1 msg=key_not_found value=unknown\n");
}

static void on_finalize(struct pmi_conn *conn,
                        const struct pmi_request *request)
{
    world_set_state(conn->pmi->world, conn->rank, CLIENT_FINALIZED);
    pmi_conn_reply(conn, "cmd=finalize_ack rc=0\n");
}

/* The message may continue over more lines, with nothing to mark its end, so
 * the rest of the input is discarded.  The socket stays open and silent: a rank
 * that awaits a reply then waits to be killed, and one that writes gets no
 * SIGPIPE. */
static void pmi_conn_abort(struct pmi_conn *conn, char *line)
{
    const struct world *world = conn->pmi->world;
    int code = 0;
    const char *text = pmi_abort_parse(line, &code);

    conn->has_aborted = true;
    world->ops->aborted(conn->rank, code, text, world->arg);
}

static const struct {
    const char *name;
    void (*handle)(struct pmi_conn *conn, const struct pmi_request *request);
} commands[] = {
    {"get", on_get},
    {"put", on_put},
    {"barrier_in", pmi_conn_enter_barrier},
    {"init", on_init},
    {"get_maxes", on_get_maxes},
    {"get_appnum", on_get_appnum},
    {"get_universe_size", on_get_universe_size},
    {"get_my_kvsname", on_get_my_kvsname},
    {"finalize", on_finalize},
    {"publish_name", pmi_conn_publish},
    {"unpublish_name", pmi_conn_unpublish},
    {"lookup_name", pmi_conn_lookup},
};

static void pmi_conn_reply_unsupported(struct pmi_conn *conn,
                                       const char *command)
{
    char *what = xasprintf("the PMI command '%s'", command);

    world_table_log_unsupported(conn->pmi->world_table, what);
    pmi_conn_reply(conn, "cmd=%.*s_result rc=-1 msg=not_supported\n",
                   PMI_KEY_MAX, command);
    free(what);
}

/* Return the most bytes that the line which starts with TEXT may have.  MPICH
 * limits neither a spawn's arguments nor the ranks that a barrier lists. */
static size_t pmi_conn_line_max(const struct pmi_conn *conn, const char *text)
{
    return conn->spawn || text_starts_with(text, "cmd=barrier_in ")
               ? MESSAGE_TEXT_MAX
               : PMI_LINE_MAX;
}

static void pmi_conn_handle_line(struct pmi_conn *conn, char *line)
{
    struct pmi_request request;

    if (pmi_line_is_abort(line, strlen(line))) {
        pmi_conn_abort(conn, line);
        return;
    }
    if (conn->spawn || text_starts_with(line, "mcmd=spawn")) {
        pmi_conn_handle_spawn_line(conn, line);
        return;
    }
    if (strlen(line) > pmi_conn_line_max(conn, line) ||
        pmi_request_parse(&request, line) < 0) {
        pmi_conn_fail(
            conn, "wrote something to PMI_FD that is not a PMI-1 request", "");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(request.fields[0].value, commands[i].name) == 0) {
            commands[i].handle(conn, &request);
            return;
        }
    }
    pmi_conn_reply_unsupported(conn, request.fields[0].value);
}

static void pmi_conn_handle_input(struct pmi_conn *conn)
{
    struct buf *input = &conn->input;
    char *newline = NULL;

    while (conn->fd >= 0 && !conn->has_aborted && input->length > 0 &&
           (newline = memchr(input->data, '\n', input->length))) {
        *newline = '\0';
        pmi_conn_handle_line(conn, input->data);
        buf_consume(input, (size_t)(newline - input->data) + 1);
    }
    if (conn->fd < 0 || conn->has_aborted ||
        input->length <= pmi_conn_line_max(conn, buf_text(input)))
        return;
    input->data[PMI_LINE_MAX] = '\0';
    if (pmi_line_is_abort(input->data, input->length))
        pmi_conn_abort(conn, input->data);
    else
        pmi_conn_fail(conn, "sent a PMI request of more than 4096 bytes", "");
}

/* Read and handle one chunk.  Return whether more input may be ready. */
static bool pmi_conn_read(struct pmi_conn *conn)
{
    char chunk[PMI_LINE_MAX];
    ssize_t got = recv(conn->fd, chunk, sizeof(chunk), MSG_DONTWAIT);

    if (got > 0 && !conn->has_aborted) {
        buf_append(&conn->input, chunk, (size_t)got);
        pmi_conn_handle_input(conn);
    } else if (got == 0 || (got < 0 && errno != EAGAIN)) {
        pmi_conn_close(conn);
    }
    return got == sizeof(chunk);
}

static void readable_cb(evutil_socket_t fd, short what, void *arg)
{
    pmi_conn_read(arg);
}

void pmi_sync(struct pmi *pmi, int rank)
{
    while (pmi_conn_read(&pmi->conns[pmi->world->plan->ranks[rank].local_rank]))
        continue;
}

void pmi_offer_topology(struct pmi *pmi, const char *path)
{
    if (strlen(path) < PMI_VALUE_MAX && !strpbrk(path, " \n"))
        kvs_set(pmi->kvs, "PMI_hwloc_xmlfile", path);
}

void pmi_watch_puts(struct pmi *pmi, pmi_put_f callback, const void *arg)
{
    pmi->put_callback = callback;
    pmi->put_arg = arg;
}

int pmi_connect(struct pmi *pmi, int rank, struct error *error)
{
    struct pmi_conn *conn =
        &pmi->conns[pmi->world->plan->ranks[rank].local_rank];
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set_errno(error, "cannot create a PMI socket");
    conn->fd = ends[0];
    conn->readable = xcheck(event_new(pmi->world_table->config.loop, ends[0],
                                      EV_READ | EV_PERSIST, readable_cb, conn));
    event_add(conn->readable, NULL);
    return ends[1];
}

/* PMI_dead_processes is the key in which Hydra lists failed ranks: "1,3,4". */
void pmi_note_failed_rank(struct pmi *pmi)
{
    struct buf list = {0};

    for (int rank = 0;
         rank < pmi->world->plan->rank_count && list.length + 8 < PMI_VALUE_MAX;
         rank++) {
        if (pmi->world->clients[rank].has_failed)
            buf_printf(&list, "%s%d", list.length ? "," : "", rank);
    }
    kvs_set(pmi->kvs, "PMI_dead_processes", buf_text(&list));
    buf_release(&list);
    barriers_advance(pmi);
}

static void kvs_set_initial(struct kvs *kvs, const struct world *world)
{
    char *mapping = pmi_process_mapping(world->plan);

    kvs_set(kvs, "PMI_process_mapping", mapping);
    free(mapping);
    for (size_t i = 0; world->spawn && i < world->spawn->kvs_entries.count;
         i++) {
        const char *entry = world->spawn->kvs_entries.items[i];
        char *key = xstrndup(entry, strcspn(entry, "="));

        if (entry[strlen(key)])
            kvs_set(kvs, key, entry + strlen(key) + 1);
        free(key);
    }
}

struct pmi *pmi_create(struct world_table *world_table, struct world *world)
{
    struct pmi *pmi = xcalloc(1, sizeof(*pmi));

    pmi->world_table = world_table;
    pmi->world = world;
    pmi->slot = &world->plan->slots[world->slot];
    pmi->kvs = kvs_create();
    kvs_set_initial(pmi->kvs, world);
    pmi->conns =
        xcalloc((size_t)pmi->slot->rank_count, sizeof(struct pmi_conn));
    for (int i = 0; i < pmi->slot->rank_count; i++)
        pmi->conns[i] = (struct pmi_conn){
            .pmi = pmi, .rank = pmi->slot->ranks[i], .fd = -1};
    TAILQ_INIT(&pmi->barriers);
    return pmi;
}

void pmi_destroy(struct pmi *pmi)
{
    if (!pmi)
        return;
    barriers_destroy(pmi);
    for (int i = 0; i < pmi->slot->rank_count; i++) {
        struct pmi_conn *conn = &pmi->conns[i];

        pmi_conn_close(conn);
        rpc_cancel(pmi->world_table->config.rpc, conn);
        pmi_spawn_destroy(conn->spawn);
        buf_release(&conn->input);
    }
    free(pmi->conns);
    kvs_destroy(pmi->kvs);
    free(pmi);
}
