/* Creates the parts of one launcher, connects its slot to the mesh (the tree of
 * TLS links between the job's slots), and runs the event loop until the job
 * ends.  agent/ does the slot's work, and in slot 0 leader/ directs the job. */
#include "job/job_slot.h"

#include <event2/event.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/timer.h"
#include "batch/rendezvous_client.h"
#include "host/host.h"
#include "host/topology.h"
#include "job/agent/agent.h"
#include "job/leader/leader.h"
#include "job/leader/quorum.h"
#include "job/proto/protocol.h"

enum job_state {
    JOB_STATE_CONNECTING,
    JOB_STATE_CONNECTED,
    JOB_STATE_DISCONNECTED, /* cut off from slot 0, and cleaning up */
    JOB_STATE_CLOSING,
};

struct job {
    const struct config *config;
    const struct slot *slot;
    enum job_state state;
    int status;
    enum sequel sequel;
    int end_signal;        /* the last terminating signal, or 0 */
    struct rejoin *rejoin; /* from the last attempt, and then for the next */
    struct session_dir *session_dir;
    struct watchdog *watchdog;
    struct event_base *loop;
    int signal_fd;
    struct event *signal_event;
    struct mesh *mesh;
    struct rpc *rpc;
    struct file_sync *file_sync;
    struct agent *agent;
    struct leader *leader;                /* NULL except in slot 0 */
    struct rendezvous_client *rendezvous; /* NULL in slot 0 */
    struct timer *join_deadline;
    int record_reads; /* polls of the rendezvous, for --timing */
    /* Why this slot cannot take part; the status is 0 if it can. */
    struct error config_error;
    char *last_error; /* the last failure to connect to slot 0 */
    /* The rendezvous record for which we last posted a connect error. */
    char connect_error_tag[MESH_TAG_SIZE];
};

static bool job_is_ending(const struct job *job)
{
    return job->state == JOB_STATE_DISCONNECTED ||
           job->state == JOB_STATE_CLOSING;
}

static void job_leave(struct job *job, int status)
{
    job->state = JOB_STATE_CLOSING;
    job->status = status;
    timer_stop(job->join_deadline);
    mesh_close(job->mesh);
}

/* End this slot without the leader, which cannot be reached to report ERROR.
 * Its status is 0 if the job has succeeded without this launcher. */
static void job_disconnect(struct job *job, const struct error *error)
{
    if (job_is_ending(job))
        return;
    /* With --slots, another launcher reports the loss on the same stderr.
     * Slot 0 reports one that leads to another attempt. */
    if ((!job->slot->is_simulated || error->status != STATUS_SLOT_LOST) &&
        error->status != 0 && job->sequel == SEQUEL_NONE) {
        char *text = error_describe(error);

        agent_log_msg(job->agent, text);
        free(text);
    }
    if (job->rendezvous)
        rendezvous_client_close(job->rendezvous, NULL, NULL);
    job->state = JOB_STATE_DISCONNECTED;
    job->status = error->status;
    agent_note_disconnect(job->agent);
}

/* End this slot before it has joined, and leave ERROR for slot 0, which would
 * otherwise wait for it. */
static void job_quit(struct job *job, const struct error *error)
{
    rendezvous_client_close(job->rendezvous, error, NULL);
    job_disconnect(job, error);
}

static void agent_progressed_cb(void *arg)
{
    struct job *job = arg;

    if (job->leader)
        leader_note_progress(job->leader);
    else if (job->state == JOB_STATE_DISCONNECTED &&
             agent_is_written(job->agent))
        job_leave(job, job->status);
}

static void join_deadline_cb(void *arg)
{
    struct job *job = arg;
    struct error error = job->config_error;

    if (attempt_doubts_slot_0(&job->config->attempt)) {
        error_set_status(&error, STATUS_SLOT_LOST,
                         "slot %d lost slot 0, and has not found it again "
                         "within %g s; " SLOT_0_IS_FINAL,
                         job->slot->index, job->config->join_timeout);
    } else if (!error.status) {
        error_set_status(&error, STATUS_SLOT_LOST,
                         "slot %d could not join the job within %g s",
                         job->slot->index, job->config->join_timeout);
        error_set_hint(&error, "%s",
                       job->last_error ? job->last_error
                       : job->slot->batch->slot_0_hint
                           ? job->slot->batch->slot_0_hint
                           : "slot 0 has not started or has ended; if a script "
                             "runs the launcher in only one slot, add --local");
    }
    job_quit(job, &error);
}

static void fetch_record_cb(bool wants_proxies, void *arg)
{
    struct job *job = arg;

    job->record_reads++;
    rendezvous_client_fetch(job->rendezvous, wants_proxies);
}

static void record_fetched_cb(const struct rendezvous_reply *reply, void *arg)
{
    struct job *job = arg;

    if (!reply->error.status && !reply->has_job_succeeded)
        mesh_offer_record(job->mesh, &reply->note, &reply->proxies);
    else
        job_disconnect(job, job->config_error.status ? &job->config_error
                                                     : &reply->error);
}

static void sealed_cb(void *arg)
{
    const struct job *job = arg;

    rendezvous_client_close(job->rendezvous, NULL, NULL);
}

static void unreachable_cb(const char *tag, const char *reason, void *arg)
{
    struct job *job = arg;
    char *host = host_name();

    free(job->last_error);
    job->last_error =
        xasprintf("slot %d on %s cannot connect to slot 0 (%.400s); if slot 0 "
                  "is still running and a firewall blocks it, have a range of "
                  "TCP ports opened between the hosts and give it to --ports",
                  job->slot->index, host, reason);
    free(host);
    if (strcmp(tag, job->connect_error_tag) != 0) {
        snprintf(job->connect_error_tag, sizeof(job->connect_error_tag), "%s",
                 tag);
        char *note = xasprintf("%s %s\n", tag, job->last_error);
        rendezvous_client_post(job->rendezvous, RENDEZVOUS_CONNECT_ERROR, note);
        free(note);
    }
}

static void proxies_chosen_cb(const struct buf *text, void *arg)
{
    const struct job *job = arg;

    leader_publish_proxies(job->leader, buf_text(text));
}

static struct message *introduce_cb(void *arg)
{
    const struct job *job = arg;

    return agent_introduce(job->agent, &job->config_error, job->record_reads);
}

static void joined_cb(void *arg)
{
    struct job *job = arg;

    if (job->state != JOB_STATE_CONNECTING)
        return;
    job->state = JOB_STATE_CONNECTED;
    timer_stop(job->join_deadline);
}

/* Return what follows for this slot, which has been cut off.  Even if the link
 * to slot 0 itself has broken, slot 0 may be alive and waiting for it. */
static enum sequel job_sequel_of_loss(const struct job *job)
{
    return slot_can_return(job->slot) && !job->end_signal
               ? agent_sequel_of_loss(job->agent)
               : SEQUEL_NONE;
}

static void lost_cb(int slot, const char *reason, void *arg)
{
    struct job *job = arg;
    struct error error;

    if (job->leader) {
        leader_note_loss(job->leader, slot, reason);
        return;
    }
    error_set_status(&error, STATUS_SLOT_LOST,
                     "slot %d lost slot %d: %s; ending this slot's ranks",
                     job->slot->index, slot, reason);
    if (!job_is_ending(job)) {
        job->sequel = job_sequel_of_loss(job);
        job->rejoin->attempt.has_lost_slot_0 = slot == 0;
    }
    job_disconnect(job, &error);
}

static void failed_cb(const struct error *error, void *arg)
{
    struct job *job = arg;

    if (job->leader)
        leader_fail(job->leader, error);
    else if (job->state == JOB_STATE_CONNECTING)
        job_quit(job, error);
    else
        job_disconnect(job, error);
}

static void closed_cb(void *arg)
{
    const struct job *job = arg;

    event_base_loopbreak(job->loop);
}

static int receive_cb(struct message *message, void *arg)
{
    struct job *job = arg;
    struct job_msg msg;

    if (protocol_is_for_leader(message->kind))
        return job->leader ? leader_receive(job->leader, message) : -1;
    if (job_is_ending(job))
        return 0;
    if (message->kind == JOB_DISCOVER)
        event_add(job->signal_event, NULL);
    if (message->kind != JOB_EXIT)
        return agent_receive(job->agent, message);
    if (protocol_unpack(message, &msg) < 0)
        return -1;
    job->sequel = (enum sequel)msg.sequel;
    job->rejoin->attempt.has_lost_slot_0 = false;
    job_leave(job, msg.status);
    return 0;
}

static void job_on_signal(struct job *job, int signo, pid_t sender)
{
    if (signals_is_terminating(signo))
        job->end_signal = signo;
    if (signo == SIGCHLD) {
        agent_reap(job->agent);
    } else if (job->state == JOB_STATE_CONNECTED) {
        if (signals_is_terminating(signo) &&
            slot_risks_unnoticed_eviction(job->slot, sender))
            leader_expect_eviction(job->leader);
        mesh_send(job->mesh, 0,
                  protocol_pack(&(struct job_msg){
                      .kind = JOB_GOT_SIGNAL,
                      .signo = signo,
                      .is_delivered = slot_shares_signal(job->slot, sender)}));
    } else if (signals_is_terminating(signo)) {
        char *name = text_signal_name(signo);
        struct error error;

        error_set_status(&error, STATUS_SLOT_LOST,
                         "slot %d got %s before it had joined the job",
                         job->slot->index, name);
        if (job->state == JOB_STATE_CONNECTING)
            job_quit(job, &error);
        free(name);
    }
}

static void signal_cb(evutil_socket_t fd, short what, void *arg)
{
    struct signalfd_siginfo info;

    while (read(fd, &info, sizeof(info)) == sizeof(info))
        job_on_signal(arg, (int)info.ssi_signo, (pid_t)info.ssi_pid);
}

/* Report a fatal libevent error as one of ours.  libevent exits by itself when
 * it cannot get a descriptor or memory. */
static void libevent_log_cb(int severity, const char *text)
{
    struct error error;

    if (severity < EVENT_LOG_ERR)
        return;
    error_set_errno(&error, "libevent failed (%s)", text);
    log_error(&error);
    _exit(error.status);
}

static int job_open_loop(struct job *job, struct error *error)
{
    sigset_t signals;

    event_set_log_callback(libevent_log_cb);
    signals_handled(&signals);
    job->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    job->loop = job->signal_fd < 0 ? NULL : event_base_new();
    if (!job->loop)
        return error_set_errno(error, "cannot create the event loop");
    job->signal_event = xcheck(event_new(job->loop, job->signal_fd,
                                         EV_READ | EV_PERSIST, signal_cb, job));
    /* Without a rendezvous, slots that have yet to join could not learn that a
     * signal has ended the job.  It therefore stays pending until DISCOVER. */
    if (!job->slot->has_record)
        event_add(job->signal_event, NULL);
    job->join_deadline = timer_create_oneshot(job->loop, join_deadline_cb, job);
    return 0;
}

static int job_open_mesh(struct job *job, struct error *error)
{
    static const struct mesh_ops ops = {
        fetch_record_cb, proxies_chosen_cb, introduce_cb,
        unreachable_cb,  joined_cb,         lost_cb,
        failed_cb,       closed_cb,         sealed_cb};
    const struct job_options *options = &job->config->job;
    const struct mesh_config config = {
        .slot = job->slot->index,
        .slot_count = job->slot->count,
        .peer_timeout = options->peer_timeout_ms / 1000.0,
        .follows_hosts =
            options->sync.broadcasts.count > 0 ||
            (job->slot->checkpoint_status && options->sync.mode == SYNC_ON),
        .listener =
            {
                .loopback_only = job->slot->is_simulated,
                .low_port =
                    options->low_port ? options->low_port : job->slot->low_port,
                .high_port = options->low_port ? options->high_port
                                               : job->slot->high_port,
                .filter = slot_address_filter(job->slot, options->network),
            },
        .entry = &job->rejoin->successor,
    };

    job->mesh = mesh_create(job->loop, &config, &ops, job, error);
    if (!job->mesh)
        return -1;
    job->config_error =
        job->config->config_error.status ? job->config->config_error : *error;
    mesh_subscribe(job->mesh, CHANNEL_JOB, receive_cb, job);
    return 0;
}

static void log_msg_cb(const char *text, void *agent)
{
    agent_log_msg(agent, text);
}

static void print_cb(const char *text, void *agent)
{
    agent_print(agent, text);
}

static void flush_cb(void *agent)
{
    agent_flush(agent);
}

static bool is_written_cb(void *agent)
{
    return agent_is_written(agent);
}

static int job_open_rendezvous(struct job *job, struct error *error)
{
    job->rendezvous = rendezvous_client_create(
        job->loop, job->slot, quorum_command(job->config),
        job->config->join_timeout, record_fetched_cb, job, error);
    return job->rendezvous ? 0 : -1;
}

/* Leave ERROR, which has kept this launcher from starting, for the others. */
static void job_post_failure(struct job *job, const struct error *error)
{
    struct error ignored;

    if (job->loop && job_open_rendezvous(job, &ignored) == 0)
        rendezvous_client_close(job->rendezvous, error, NULL);
}

static void died_cb(void *arg)
{
    const struct job *job = arg;

    file_sync_finish(NULL, job->slot, &job->config->job.sync, false);
}

static int job_open(struct job *job, struct error *error)
{
    const struct config *config = job->config;

    job->session_dir = session_dir_create();
    job->watchdog = watchdog_create(job->session_dir, died_cb, job, error);
    if (!job->watchdog || job_open_loop(job, error) < 0 ||
        job_open_mesh(job, error) < 0)
        return -1;
    if (job->slot->is_simulated && job->slot->index != 0 &&
        config->job.sync.mode == SYNC_ON && !job->config_error.status)
        session_dir_enter(job->session_dir, &job->config_error);
    job->rpc = rpc_create(job->loop, job->mesh);
    job->file_sync =
        file_sync_create(job->loop, job->mesh, job->rpc, job->slot);
    file_sync_take_over(job->file_sync, &job->rejoin->files);
    rejoin_release(job->rejoin);
    job->agent = agent_create(
        &(struct agent_config){job->loop, job->mesh, job->rpc, job->file_sync,
                               config, job->slot, job->session_dir,
                               job->watchdog, &job->rejoin->output_tail},
        agent_progressed_cb, job, error);
    if (!job->agent)
        return -1;
    if (job->slot->index != 0) {
        timer_start(
            job->join_deadline,
            quorum_timeout(job->slot, config, job->config_error.status != 0));
        return job_open_rendezvous(job, error);
    }
    job->leader =
        leader_create(&(struct leader_config){job->loop,
                                              job->mesh,
                                              job->rpc,
                                              job->file_sync,
                                              job->slot,
                                              config,
                                              {log_msg_cb, print_cb, flush_cb,
                                               is_written_cb, job->agent},
                                              job->session_dir->bin,
                                              &job->rejoin->output_tail},
                      error);
    if (!job->leader)
        return -1;
    joined_cb(job);
    mesh_send(job->mesh, 0, introduce_cb(job));
    /* Slot 0 now waits for the topology and the other slots. */
    alloc_prefault();
    return 0;
}

/* A worker thread that is stuck may wake at any time, so free nothing. */
static _Noreturn void job_exit_at_once(const struct job *job)
{
    session_dir_remove(job->session_dir);
    watchdog_destroy(job->watchdog);
    _exit(job->status);
}

/* Return whether this launcher is to execute itself.  One that is being evicted
 * must exit, for HTCondor to start it elsewhere. */
static bool job_rejoins(const struct job *job)
{
    if (job->end_signal && slot_can_return(job->slot))
        return false;
    return sequel_is_attempt(job->sequel) ||
           (job->sequel == SEQUEL_CHECKPOINT &&
            file_sync_rejoins(job->file_sync));
}

static void job_prepare_restart(const struct job *job)
{
    struct rejoin *rejoin = job->rejoin;

    rejoin->slot = job->slot->index;
    rejoin->successor = mesh_take_successor(job->mesh);
    if (job->leader)
        rejoin->attempt = leader_next_attempt(job->leader);
    else
        rejoin->attempt.restart += job->sequel == SEQUEL_RESTART;
}

static void job_close(struct job *job, bool rejoins)
{
    job->rejoin->is_restart = rejoins && sequel_is_attempt(job->sequel);
    if (job->rejoin->is_restart)
        job_prepare_restart(job);
    rendezvous_client_destroy(job->rendezvous);
    leader_destroy(job->leader);
    bool is_stuck = !agent_destroy(job->agent);
    is_stuck |= !file_sync_close(job->file_sync);
    if (job->rejoin->is_restart && !is_stuck)
        file_sync_hand_over(job->file_sync, &job->rejoin->files);
    else
        file_sync_finish(job->file_sync, job->slot, &job->config->job.sync,
                         job->sequel == SEQUEL_CHECKPOINT);
    if (is_stuck)
        job_exit_at_once(job);
    file_sync_destroy(job->file_sync);
    rpc_destroy(job->rpc);
    mesh_destroy(job->mesh);
    timer_destroy(job->join_deadline);
    if (job->signal_event)
        event_free(job->signal_event);
    if (job->loop)
        event_base_free(job->loop);
    file_close(&job->signal_fd);
    session_dir_destroy(job->session_dir);
    watchdog_destroy(job->watchdog);
    free(job->last_error);
}

/* A signal that came too late for this attempt stays pending for the next. */
static int job_exec(const struct job *job)
{
    if (job->end_signal)
        kill(getpid(), job->end_signal);
    return rejoin_exec(job->rejoin);
}

int job_run_slot(const struct slot *slot, const struct config *given,
                 struct rejoin *rejoin)
{
    const struct config config = config_complete(given, slot);
    struct job job = {
        .config = &config, .slot = slot, .rejoin = rejoin, .signal_fd = -1};
    struct error error = {0};

    topology_prepare(slot_may_have_gpus(slot));
    if (job_open(&job, &error) < 0) {
        log_error(&error);
        job_post_failure(&job, &error);
        slot_log_error(slot, &error);
        job.status = error.status;
    } else {
        event_base_dispatch(job.loop);
    }
    bool rejoins = job_rejoins(&job);
    job_close(&job, rejoins);
    if (rejoins)
        job.status = job_exec(&job);
    if (config.job.dry_run || config.job.check)
        transfer_abandon(slot->transfer);
    slot_finish(slot, job.status, job.end_signal != 0);
    return job.status;
}
