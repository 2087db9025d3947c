#include "job/proto/fault.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "base/text.h"

/* Open MPI's ranks exit or abort with this when a TCP peer vanishes. */
enum { OPEN_MPI_PEER_LOST = 14 };

static struct fault fault_of_signal(const char *who, int signo)
{
    /* UCX and libfabric call abort() on a broken connection. */
    struct fault fault = {.kind = signo == SIGABRT || signo == SIGPIPE
                                      ? FAULT_SECONDARY
                                      : FAULT_PRIMARY};
    char *name = text_signal_name(signo);

    error_set_status(&fault.error, STATUS_SIGNALLED + signo,
                     "%s was killed by %s%s", who, name,
                     signo == SIGKILL
                         ? " (if it ran out of memory, raise request_memory)"
                         : "");
    free(name);
    return fault;
}

static struct fault fault_of_success(const char *who, enum client_state state)
{
    static const char *const missing_calls[] = {
        [CLIENT_ABSENT] = "MPI_Init (it never used PMIx or PMI)",
        [CLIENT_ACTIVE] = "MPI_Finalize",
        [CLIENT_FINALIZED] = "MPI_Init for the next program",
    };
    struct fault fault = {.kind = state == CLIENT_ACTIVE ? FAULT_UNFINALIZED
                                                         : FAULT_ABSENT};

    error_set_status(
        &fault.error, STATUS_EARLY_EXIT,
        "%s exited 0 without calling %s, while other ranks need it", who,
        missing_calls[state]);
    return fault;
}

struct fault fault_of_exit(const char *who, int wait_status,
                           const struct client *client)
{
    int code = WEXITSTATUS(wait_status);
    struct fault fault = {.kind = FAULT_PRIMARY};

    if (wait_status == 0)
        fault = fault_of_success(who, client->state);
    else if (WIFSIGNALED(wait_status))
        fault = fault_of_signal(who, WTERMSIG(wait_status));
    else
        error_set_status(&fault.error, code, "%s exited with status %d", who,
                         code);
    /* A wrapper script turns its program's signal into an exit status. */
    if (code == OPEN_MPI_PEER_LOST || code == STATUS_SIGNALLED + SIGABRT)
        fault.kind = FAULT_SECONDARY;
    fault.is_exit = true;
    fault.state = client->state;
    fault.finalize_count = client->finalize_count;
    if (wait_status != 0 && client->state == CLIENT_FINALIZED) {
        fault.kind = FAULT_AFTER_FINALIZE;
        error_reword(&fault.error, "%s after MPI_Finalize", fault.error.text);
    }
    return fault;
}

/* An MPI library aborts in the same way as MPI_Abort when one of its calls
 * fails.  MPICH then sends "Fatal error", or a code far beyond any exit
 * status. */
struct fault fault_of_abort(const char *who, int code, const char *text)
{
    bool is_by_library = code == OPEN_MPI_PEER_LOST || code > UINT16_MAX ||
                         strstr(text, "Fatal error");
    struct fault fault = {.kind =
                              is_by_library ? FAULT_SECONDARY : FAULT_PRIMARY,
                          .is_abort = true};
    int status = code & STATUS_MAX;

    if (strstr(text, "MPI_Abort"))
        text = "MPI_Abort";
    else if (!text[0] || strcmp(text, "N/A") == 0)
        text = "MPI_Abort, or a fatal MPI error";
    error_set_status(&fault.error, status == 0 && code != 0 ? 1 : status,
                     "%s aborted with code %d (%.200s)", who, code, text);
    return fault;
}

struct fault fault_of_slot(const struct slot *slot, const struct error *error)
{
    struct fault fault = {.kind = FAULT_PRIMARY, .error = *error};

    error_reword(&fault.error, "slot %d on %s: %s", slot->index, slot->host,
                 error->text);
    return fault;
}

void fault_pack(const struct fault *fault, struct buf *out)
{
    buf_pack_int(out, (int)fault->kind);
    buf_pack_int(out, fault->error.status);
    buf_pack_string(out, fault->error.text);
    buf_pack_string(out, fault->error.hint);
    buf_pack_int(out, fault->is_abort);
    buf_pack_int(out, fault->world);
    buf_pack_int(out, fault->rank);
    buf_pack_int(out, fault->is_exit);
    buf_pack_int(out, (int)fault->state);
    buf_pack_int(out, fault->finalize_count);
    buf_pack_int(out, fault->is_killed_on_request);
}

struct fault fault_unpack(struct reader *reader)
{
    struct fault fault = {
        .kind = (enum fault_kind)reader_int(reader, FAULT_NONE, FAULT_PRIMARY)};
    int status = reader_int(reader, 0, STATUS_MAX);

    error_set_status(&fault.error, status, "%s",
                     reader_string(reader, ERROR_TEXT_MAX));
    error_set_hint(&fault.error, "%s", reader_string(reader, ERROR_HINT_MAX));
    fault.is_abort = reader_bool(reader);
    fault.world = reader_int(reader, 0, INT32_MAX);
    fault.rank = reader_int(reader, 0, INT32_MAX);
    fault.is_exit = reader_bool(reader);
    fault.state =
        (enum client_state)reader_int(reader, CLIENT_ABSENT, CLIENT_FINALIZED);
    fault.finalize_count = reader_int(reader, 0, INT32_MAX);
    fault.is_killed_on_request = reader_bool(reader);
    return fault;
}
