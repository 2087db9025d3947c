/* The child's side of joining the mesh, the tree of links between a job's
 * launchers: polls for the rendezvous record, connects to slot 0 or a proxy,
 * and attaches to the parent that slot 0 assigns.  mesh_private.h describes the
 * handshake. */
#include <limits.h>
#include <string.h>
#include <sys/random.h>

#include "base/exit_status.h"
#include "base/timer.h"
#include "mesh/dial.h"
#include "mesh/mesh_private.h"

enum {
    PARENT_TRIES = 3,
    /* A proxy drops connections if hundreds of slots come at once. */
    PROXY_TRIES = 4,
    /* Slot 0 is reported unreachable after this long.  A stale record also
     * fails to connect, but is usually replaced sooner. */
    SLOW_SECONDS = 1,
    /* The list of proxies is this late only if the slots with the lowest
     * numbers are.  Others must then join, or they would be missed too. */
    PROXY_WAIT_SECONDS = 2,
};

/* All slots poll for the record through one condor_shadow, so the pauses (in
 * seconds) grow with the size of the job. */
static const double first_pause = 0.002;
static const double first_pause_per_slot = 0.0002;
static const double longest_pause = 0.1;
static const double longest_pause_per_slot = 0.001;

struct join {
    struct mesh *mesh;
    struct timer *retry;
    double pause;
    struct dial *dial;
    struct timer *slow_timer;
    char *last_error;        /* from the last dial of slot 0, or NULL */
    char tag[MESH_TAG_SIZE]; /* of the record last read */
    int acceptor;            /* slot 0, or a proxy */
    bool avoids_proxies;     /* one has failed */
    double proxy_deadline;   /* by timer_now(); 0 until there is a record */
    struct link *root;       /* to the acceptor, unless it became the uplink */
    int parent;              /* -1 until WELCOME arrives */
    struct contact contact;  /* the parent's addresses and port */
    int parent_tries;
    int proxy_tries;
    double first_proxy_failure; /* by timer_now() */
    bool is_attached;
};

static void join_retry_later(struct join *join)
{
    double limit =
        longest_pause + longest_pause_per_slot * join->mesh->slot_count;
    unsigned char jitter = 0;

    if (getrandom(&jitter, sizeof(jitter), 0) < 0)
        jitter = (unsigned char)join->mesh->slot;
    double pause = join->pause * (0.5 + jitter / 512.0);
    double left = join->proxy_deadline - timer_now();
    timer_start(join->retry, left > 0 && left < pause ? left : pause);
    join->pause = join->pause * 1.5 < limit ? join->pause * 1.5 : limit;
}

static void join_fail(const struct join *join, int status, const char *text)
{
    struct error error;

    error_set_status(&error, status, "%s", text);
    join->mesh->ops->failed(&error, join->mesh->arg);
}

static void join_stop_dialing(struct join *join)
{
    dial_destroy(join->dial);
    join->dial = NULL;
}

/* Return a HELLO or an ATTACH.  The caller holds the reference. */
static struct message *join_greet(const struct join *join, enum mesh_kind kind)
{
    const struct mesh *mesh = join->mesh;
    struct message *greeting =
        message_create(CHANNEL_MESH, (int)kind, LANE_URGENT);
    struct message *introduction = mesh->ops->introduce(mesh->arg);
    const struct hello hello = {
        mesh->slot, mesh->slot_count,
        mesh->listener ? listener_contact(mesh->listener) : "",
        mesh->is_inherited_proxy};

    greeting->from = mesh->slot;
    if (kind == MESH_HELLO)
        hello_pack(&hello, &greeting->body);
    buf_pack_int(&greeting->body, (int)introduction->channel);
    buf_pack_int(&greeting->body, introduction->kind);
    buf_append(&greeting->body, introduction->body.data,
               introduction->body.length);
    message_unref(introduction);
    return greeting;
}

static void join_attach(struct join *join, struct link *link)
{
    join->is_attached = true;
    mesh_set_uplink(join->mesh, link, join->parent);
    join->mesh->ops->joined(join->mesh->arg);
}

/* Report to slot 0 why we cannot attach, since it cannot detect that itself. */
static void join_give_up(const struct join *join, const char *reason)
{
    struct error why;

    error_set(&why,
              "it cannot reach slot %d (%s); open a range of ports between the "
              "hosts and give it to --ports",
              join->parent, reason);
    mesh_send_on_link(join->mesh, join->root,
                      mesh_loss_message(join->mesh->slot, why.text));
}

static void parent_dialed_cb(struct link *link, enum link_end end,
                             const char *reason, void *arg)
{
    struct join *join = arg;

    if (!link && ++join->parent_tries < PARENT_TRIES)
        join_retry_later(join);
    else if (!link)
        join_give_up(join, reason);
    join_stop_dialing(join);
    if (!link)
        return;
    mesh_send_on_link(join->mesh, join->root,
                      message_create(CHANNEL_MESH, MESH_GOODBYE, LANE_URGENT));
    join_attach(join, link);
}

static int join_on_welcome(struct join *join, struct reader *reader)
{
    struct mesh *mesh = join->mesh;
    struct link *root = join->root;
    int timeout_ms = reader_int(reader, 1, INT_MAX);
    int parent = reader_int(reader, 0, mesh->slot_count - 1);
    const char *contact = reader_string(reader, CONTACT_SIZE_MAX);

    if (!reader_finished(reader) ||
        (parent != join->acceptor &&
         contact_parse(&join->contact, contact) < 0))
        return -1;
    mesh->peer_timeout = timeout_ms / 1000.0;
    link_set_timeout(root, mesh->peer_timeout);
    join->parent = parent;
    if (parent != join->acceptor) {
        timer_start(join->retry, 0);
        return 0;
    }
    join->root = NULL;
    join_attach(join, root);
    return 0;
}

static int join_on_hello_reply(struct join *join, const struct message *message)
{
    struct reader reader = message_reader(message);

    if (message->channel == CHANNEL_MESH && message->kind == MESH_WELCOME)
        return join_on_welcome(join, &reader);
    const char *why = reader_string(&reader, ERROR_TEXT_MAX);
    if (message->channel != CHANNEL_MESH || message->kind != MESH_REFUSE ||
        !reader_finished(&reader))
        return -1;
    join_fail(join, STATUS_LAUNCH_FAILED, why);
    return 0;
}

static void root_received_cb(struct link *link, struct message *message,
                             void *arg)
{
    struct join *join = arg;
    int rc = join->parent < 0 ? join_on_hello_reply(join, message)
                              : mesh_dispatch(join->mesh, message, true);

    if (rc < 0)
        join_fail(join, STATUS_LAUNCH_FAILED,
                  "slot 0 sent a malformed message");
}

static void root_ended_cb(struct link *link, enum link_end end,
                          const char *reason, void *arg)
{
    struct join *join = arg;

    link_destroy(join->root);
    join->root = NULL;
    if (join->parent < 0) {
        join->avoids_proxies |= join->acceptor != 0;
        join_retry_later(join);
    } else if (!join->is_attached) {
        join_stop_dialing(join);
        timer_stop(join->retry);
        mesh_cut_off(join->mesh, join->acceptor, reason);
    }
}

static void join_note_last_error(struct join *join)
{
    free(join->last_error);
    join->last_error = dial_last_error(join->dial);
}

static void slow_timer_cb(void *arg)
{
    struct join *join = arg;

    if (join->dial)
        join_note_last_error(join);
    if (join->last_error)
        join->mesh->ops->unreachable(join->tag, join->last_error,
                                     join->mesh->arg);
}

/* Count a dropped connection, and return whether to try the proxy again.  That
 * has a time limit, because slot 0 does not know of this slot meanwhile. */
static bool join_retries_proxy(struct join *join)
{
    if (join->proxy_tries++ == 0)
        join->first_proxy_failure = timer_now();
    return join->proxy_tries < PROXY_TRIES &&
           timer_now() + join->pause - join->first_proxy_failure <
               join->mesh->proxy_timeout;
}

/* A failure may only mean that the record was stale, so read it again. */
static void root_dialed_cb(struct link *link, enum link_end end,
                           const char *reason, void *arg)
{
    static const struct link_ops ops = {.received = root_received_cb,
                                        .ended = root_ended_cb};
    struct join *join = arg;

    if (link) {
        timer_stop(join->slow_timer);
        join->root = link;
        link_set_owner(link, &ops, join);
    } else if (join->acceptor != 0 && end == LINK_BROKEN &&
               join_retries_proxy(join)) {
        join_retry_later(join);
    } else if (join->acceptor != 0) {
        join->avoids_proxies = true;
        timer_start(join->retry, 0);
    } else if (end == LINK_OTHER_VERSION) {
        join_fail(join, STATUS_LAUNCH_FAILED, reason);
    } else {
        join_note_last_error(join);
        join_retry_later(join);
    }
    join_stop_dialing(join);
}

static bool join_wants_list(const struct join *join)
{
    return tree_proxy_count(join->mesh->tree) > 0 &&
           !join->mesh->inherits_proxies && !join->avoids_proxies;
}

/* Slots that start together would otherwise all connect to slot 0, before it
 * has any proxies.  The job needs those with the lowest numbers anyway, and a
 * slot that cannot listen has an error to report. */
static bool join_awaits_list(struct join *join, const struct buf *proxies)
{
    const struct mesh *mesh = join->mesh;
    double limit = mesh->proxy_timeout;

    if (!join_wants_list(join) || !mesh->listener ||
        contact_proxies_are_current(proxies, join->tag) ||
        mesh->slot <= tree_early_count(mesh->tree))
        return false;
    if (join->proxy_deadline <= 0)
        join->proxy_deadline =
            timer_now() +
            (limit < PROXY_WAIT_SECONDS ? limit : PROXY_WAIT_SECONDS);
    return timer_now() < join->proxy_deadline;
}

static void join_dial_acceptor(struct join *join, const struct contact *contact)
{
    const struct mesh *mesh = join->mesh;

    join->dial =
        dial_create(mesh->loop, mesh->tls, join->acceptor, contact,
                    join_greet(join, MESH_HELLO), root_dialed_cb, join);
    if (join->acceptor == 0)
        timer_ensure(join->slow_timer, SLOW_SECONDS);
    else
        timer_stop(join->slow_timer);
}

static void join_use_record(struct join *join,
                            const struct contact_record *record,
                            const struct buf *proxies)
{
    const struct mesh *mesh = join->mesh;
    struct contact proxy = {0};

    if (mesh->inherits_proxies && !join->avoids_proxies)
        proxies = &mesh->inherited_proxies;
    tls_set_secret(mesh->tls, record->secret);
    tls_fingerprint(record->secret, join->tag, sizeof(join->tag));
    join->acceptor =
        contact_proxy_choose(proxies, join->tag, mesh->slot, &proxy);
    if (join->acceptor != 0)
        join_dial_acceptor(join, &proxy);
    else if (join_awaits_list(join, proxies))
        join_retry_later(join);
    else
        join_dial_acceptor(join, &record->contact);
    contact_release(&proxy);
}

void mesh_offer_record(struct mesh *mesh, const struct buf *record,
                       const struct buf *proxies)
{
    struct contact_record parsed = {0};

    if (mesh->is_closing)
        return;
    if (contact_record_parse(&parsed, record) == 0) {
        join_use_record(mesh->join, &parsed, proxies);
    } else {
        timer_stop(mesh->join->slow_timer);
        join_retry_later(mesh->join);
    }
    contact_record_release(&parsed);
}

static void retry_cb(void *arg)
{
    struct join *join = arg;
    const struct mesh *mesh = join->mesh;

    if (mesh->is_closing)
        return;
    if (join->parent < 0)
        mesh->ops->fetch_record(join_wants_list(join), mesh->arg);
    else
        join->dial =
            dial_create(mesh->loop, mesh->tls, join->parent, &join->contact,
                        join_greet(join, MESH_ATTACH), parent_dialed_cb, join);
}

struct join *join_create(struct mesh *mesh)
{
    struct join *join = xcalloc(1, sizeof(*join));

    join->mesh = mesh;
    join->parent = -1;
    join->pause = first_pause + first_pause_per_slot * mesh->slot_count;
    join->retry = timer_create_oneshot(mesh->loop, retry_cb, join);
    join->slow_timer = timer_create_oneshot(mesh->loop, slow_timer_cb, join);
    timer_start(join->retry, 0);
    return join;
}

void join_destroy(struct join *join)
{
    if (!join)
        return;
    dial_destroy(join->dial);
    link_destroy_at_exit(join->root);
    timer_destroy(join->retry);
    timer_destroy(join->slow_timer);
    free(join->last_error);
    contact_release(&join->contact);
    free(join);
}
