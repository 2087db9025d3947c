/* Creates the parts of one launcher, among them its end of the mesh (the tree
 * of TLS links between the job's slots), and runs the event loop until the job
 * ends.  agent/ does the slot's work, and in slot 0 leader/ directs the job. */
#include <event2/event.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/timer.h"
#include "host/topology.h"
#include "job/job_private.h"
#include "job/leader/quorum.h"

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
    job->signal_event = xcheck(event_new(
        job->loop, job->signal_fd, EV_READ | EV_PERSIST, job_signal_cb, job));
    /* Without a rendezvous, slots that have yet to join could not learn that a
     * signal has ended the job.  It therefore stays pending until DISCOVER. */
    if (!job->slot->has_record)
        event_add(job->signal_event, NULL);
    job->join_deadline =
        timer_create_oneshot(job->loop, job_join_deadline_cb, job);
    return 0;
}

/* A slot that waits for the list of proxies is unknown to slot 0, so only the
 * rendezvous could tell it that the job has failed.  It must also leave itself
 * time to join. */
static double job_proxy_timeout(const struct job *job)
{
    bool has_error = job->config->config_error.status != 0;

    return rendezvous_hides_failure(job->slot->rendezvous)
               ? 0
               : quorum_timeout(job->slot, job->config, has_error) / 3;
}

static int job_open_mesh(struct job *job, struct error *error)
{
    const struct job_options *options = &job->config->job;
    const struct mesh_config config = {
        .slot = job->slot->index,
        .slot_count = job->slot->count,
        .peer_timeout = options->peer_timeout_ms / 1000.0,
        .proxy_timeout = job_proxy_timeout(job),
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

    job->mesh = mesh_create(job->loop, &config, &job_mesh_ops, job, error);
    if (!job->mesh)
        return -1;
    job->config_error =
        job->config->config_error.status ? job->config->config_error : *error;
    mesh_subscribe(job->mesh, CHANNEL_JOB, job_receive_cb, job);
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
        job->config->join_timeout, job_record_fetched_cb, job, error);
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
        job_agent_progressed_cb, job, error);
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
    job_join_slot_0(job);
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
