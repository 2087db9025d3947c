#include "job/proto/fault.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "base/text.h"

/* The MPI error classes with which a rank exits or aborts when a peer has
 * vanished.  The numbers differ between the two families. */
enum {
    OPEN_MPI_ERR_UNKNOWN = 14,
    OPEN_MPI_ERR_OTHER = 16,
    OPEN_MPI_ERR_INTERN = 17,
    OPEN_MPI_ERR_PROC_FAILED = 75,
    OPEN_MPI_ERR_REVOKED = 77,
    MPICH_ERR_OTHER = 15, /* the classes below it are errors in arguments */
    MPICH_CLASS_MASK = 0x7f,
};

bool fault_is_of_rank(const struct fault *fault)
{
    return fault->kind != FAULT_NONE && fault->kind != FAULT_LAUNCHER &&
           fault->kind != FAULT_SLOT_LOST && fault->kind != FAULT_EVICTION &&
           fault->kind != FAULT_INCOMPLETE;
}

bool fault_is_kill(const struct fault *fault)
{
    return (fault->kind == FAULT_CRASH ||
            fault->kind == FAULT_AFTER_FINALIZE) &&
           fault->error.status == STATUS_SIGNALLED + SIGKILL;
}

void fault_note_sender(struct fault *fault, int slot)
{
    fault->killed_slot = fault_is_kill(fault) ? slot : 0;
}

static enum fault_kind signal_to_kind(int signo)
{
    if (signo == SIGABRT)
        return FAULT_SIGABRT;
    return signo == SIGPIPE ? FAULT_PEER_ERROR : FAULT_CRASH;
}

static struct fault fault_of_signal(const char *who, int signo)
{
    struct fault fault = {.kind = signal_to_kind(signo)};
    char *name = text_signal_name(signo);

    error_set_status(&fault.error, STATUS_SIGNALLED + signo,
                     "%s was killed by %s", who, name);
    free(name);
    return fault;
}

static struct fault fault_of_status(const char *who, int status,
                                    enum client_state state)
{
    struct fault fault = {.kind = FAULT_EXIT};

    /* A wrapper script passes a signal on as a status. */
    if (status > STATUS_SIGNALLED && status < STATUS_SIGNALLED + SIGRTMIN)
        fault.kind = signal_to_kind(status - STATUS_SIGNALLED);
    /* Inside MPI_Init, MPICH exits with an error's class and sends no abort. */
    else if (status == OPEN_MPI_ERR_UNKNOWN ||
             (status == MPICH_ERR_OTHER && state == CLIENT_ACTIVE))
        fault.kind = FAULT_PEER_ERROR;
    else if (status == 1 && state == CLIENT_ACTIVE)
        fault.kind = FAULT_EXIT_1;
    error_set_status(&fault.error, status, "%s exited with status %d", who,
                     status);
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
    struct fault fault;

    if (wait_status == 0)
        fault = fault_of_success(who, client->state);
    else if (WIFSIGNALED(wait_status))
        fault = fault_of_signal(who, WTERMSIG(wait_status));
    else
        fault = fault_of_status(who, WEXITSTATUS(wait_status), client->state);
    fault.is_exit = true;
    fault.state = client->state;
    fault.finalize_count = client->finalize_count;
    if (wait_status != 0 && client->state == CLIENT_FINALIZED) {
        fault.kind = FAULT_AFTER_FINALIZE;
        error_reword(&fault.error, "%s after MPI_Finalize", fault.error.text);
    }
    return fault;
}

struct fault fault_of_wrapped_program(const char *who,
                                      const struct client *client)
{
    struct fault fault = fault_of_exit(who, 0, client);

    error_reword(&fault.error,
                 "the MPI program in the script of %s crashed, or exited "
                 "without calling MPI_Finalize",
                 who);
    return fault;
}

/* MPI aborts in the same way as MPI_Abort when one of its calls fails.  MPICH
 * then sends "Fatal error", or an error code far beyond any exit status, and
 * Open MPI sends the error's class. */
static bool abort_is_for_dead_peer(int code, const char *text)
{
    if (code > UINT16_MAX || strstr(text, "Fatal error"))
        return (code & MPICH_CLASS_MASK) >= MPICH_ERR_OTHER;
    return strstr(text, "internal ABORT") || code == OPEN_MPI_ERR_UNKNOWN ||
           code == OPEN_MPI_ERR_OTHER || code == OPEN_MPI_ERR_INTERN ||
           (code >= OPEN_MPI_ERR_PROC_FAILED && code <= OPEN_MPI_ERR_REVOKED);
}

struct fault fault_of_abort(const char *who, int code, const char *text)
{
    struct fault fault = {.kind = abort_is_for_dead_peer(code, text)
                                      ? FAULT_PEER_ERROR
                                      : FAULT_ABORT,
                          .state = CLIENT_ACTIVE};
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
    struct fault fault = {.kind = FAULT_LAUNCHER, .error = *error};

    error_reword(&fault.error, "slot %d on %s: %s", slot->index, slot->host,
                 error->text);
    return fault;
}
