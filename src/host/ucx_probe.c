#include "host/ucx_probe.h"

#include <stdlib.h>
#include <string.h>

#include "base/coprocess.h"
#include "base/text.h"
#include "host/ucx_probe_main.h"

enum { PROBE_SECONDS = 20, POINTER_DIGITS_MIN = 6 };

struct ucx_probe {
    struct coprocess *coprocess;
    bool creates_worker;
    struct ucx_result result;
    char *ucx_error; /* the first error that UCX logged, or NULL */
    ucx_probe_f callback;
    void *arg;
};

static void probe_fail(struct ucx_probe *probe, const char *what)
{
    if (!probe->result.failure)
        probe->result.failure =
            probe->ucx_error ? xasprintf("%s (%.200s)", what, probe->ucx_error)
                             : xstrdup(what);
}

static void probe_end(struct ucx_probe *probe)
{
    struct ucx_result *result = &probe->result;
    const char *what = "loading or listing transports: UCX crashed or hung";

    if (result->is_listed)
        what = result->address ? "sending: the peer did not respond"
                               : "creating a worker: UCX crashed or hung";
    if (!result->is_absent &&
        !(probe->creates_worker ? result->is_connected : result->is_listed))
        probe_fail(probe, what);
    result->is_finished = true;
}

static void string_set_once(char **string, const char *text)
{
    if (!*string)
        *string = xstrdup(text);
}

/* Keep the first error that UCX logs.  Pointers in TEXT become "*", so that
 * hosts with the same problem report the same text. */
static void probe_save_ucx_error(struct ucx_probe *probe, const char *text)
{
    struct buf plain = {0};

    while (*text) {
        size_t digits = text_starts_with(text, "0x")
                            ? strspn(text + 2, "0123456789abcdef")
                            : 0;
        bool is_pointer = digits >= POINTER_DIGITS_MIN;

        buf_append(&plain, is_pointer ? "*" : text, 1);
        text += is_pointer ? 2 + digits : 1;
    }
    string_set_once(&probe->ucx_error, buf_text(&plain));
    buf_release(&plain);
}

static void probe_parse_line(struct ucx_probe *probe, const char *line)
{
    struct ucx_result *result = &probe->result;
    const char *error = strstr(line, "UCX  ERROR ");
    const char *word = text_starts_with(line, "pcl ") ? line + 4 : "";
    const char *space = strchr(word, ' ');
    const char *text = space ? space + 1 : "";

    if (error)
        probe_save_ucx_error(probe, error + strlen("UCX  ERROR "));
    else if (text_starts_with(word, "version"))
        string_set_once(&result->version, text);
    else if (text_starts_with(word, "transport"))
        strv_append(&result->transports, text);
    else if (text_starts_with(word, "address"))
        string_set_once(&result->address, text);
    else if (text_starts_with(word, "failed"))
        probe_fail(probe, text);
    result->is_absent |= text_starts_with(word, "absent");
    result->is_listed |= text_starts_with(word, "listed");
    result->is_connected |= text_starts_with(word, "connected");
}

static void line_cb(const char *line, void *arg)
{
    struct ucx_probe *probe = arg;

    if (line)
        probe_parse_line(probe, line);
    else
        probe_end(probe);
    probe->callback(&probe->result, probe->arg);
}

struct ucx_probe *ucx_probe_create(struct event_base *loop, char *const *env,
                                   const char *library, bool creates_worker,
                                   ucx_probe_f callback, void *arg)
{
    struct ucx_probe *probe = xcalloc(1, sizeof(*probe));
    struct strv argv = {0};

    strv_append(&argv, UCX_PROBE_NAME);
    strv_append(&argv, creates_worker ? "try" : "list");
    strv_append(&argv, library ? library : "libucp.so.0");
    probe->creates_worker = creates_worker;
    probe->callback = callback;
    probe->arg = arg;
    probe->coprocess = coprocess_create(loop, "/proc/self/exe", argv.items, env,
                                        PROBE_SECONDS, line_cb, probe);
    strv_release(&argv);
    return probe;
}

void ucx_probe_destroy(struct ucx_probe *probe)
{
    if (!probe)
        return;
    coprocess_destroy(probe->coprocess);
    strv_release(&probe->result.transports);
    free(probe->result.version);
    free(probe->result.address);
    free(probe->result.failure);
    free(probe->ucx_error);
    free(probe);
}

void ucx_probe_connect(const struct ucx_probe *probe, const char *address)
{
    coprocess_write_line(probe->coprocess, address);
}

static bool result_has_port(const struct ucx_result *result,
                            const struct rdma_port *port)
{
    for (size_t i = 0; i < result->transports.count; i++) {
        const char *slash = strchr(result->transports.items[i], '/');

        if (slash && strcmp(slash + 1, port->name) == 0)
            return true;
    }
    return false;
}

void ucx_result_apply(const struct ucx_result *result, struct rdma *rdma)
{
    bool has_any = false;

    for (int i = 0; i < rdma->port_count; i++)
        has_any |= result_has_port(result, &rdma->ports[i]);
    if (!has_any && !result->is_absent)
        rdma->state = RDMA_NO_UCX_TRANSPORT;
    for (int i = 0; i < rdma->port_count && has_any && result->is_listed; i++)
        rdma->ports[i].is_refused_by_ucx =
            !result_has_port(result, &rdma->ports[i]);
}
