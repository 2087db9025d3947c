/* Follows a launcher's membership of its job: it joins through the rendezvous,
 * passes on messages and signals, and leaves when slot 0 says so or is lost. */
#include <event2/event.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/timer.h"
#include "host/host.h"
#include "job/job_private.h"
#include "job/proto/protocol.h"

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

/* End this slot without the leader, and without a message. */
static void job_disconnect_silently(struct job *job, int status)
{
    job->state = JOB_STATE_DISCONNECTED;
    job->status = status;
    agent_note_disconnect(job->agent);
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
    job_disconnect_silently(job, error->status);
}

/* End this slot before it has joined, and leave ERROR for slot 0, which would
 * otherwise wait for it. */
static void job_quit(struct job *job, const struct error *error)
{
    rendezvous_client_close(job->rendezvous, error, NULL);
    job_disconnect(job, error);
}

void job_agent_progressed_cb(void *arg)
{
    struct job *job = arg;

    if (job->leader)
        leader_note_progress(job->leader);
    else if (job->state == JOB_STATE_DISCONNECTED &&
             agent_is_written(job->agent))
        job_leave(job, job->status);
}

void job_join_deadline_cb(void *arg)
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

void job_record_fetched_cb(const struct rendezvous_reply *reply, void *arg)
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
        rendezvous_client_post(job->rendezvous, RENDEZVOUS_CONNECT_ERROR, note,
                               NULL);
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

const struct mesh_ops job_mesh_ops = {
    fetch_record_cb, proxies_chosen_cb, introduce_cb, unreachable_cb, joined_cb,
    lost_cb,         failed_cb,         closed_cb,    sealed_cb};

void job_join_slot_0(struct job *job)
{
    joined_cb(job);
    mesh_send(job->mesh, 0, introduce_cb(job));
}

int job_receive_cb(struct message *message, void *arg)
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

/* Slurm signals all the launchers of a step, and srun collects their stderr.
 * Slot 0's report of such a signal is therefore enough. */
static void job_quit_on_signal(struct job *job, int signo, pid_t sender)
{
    char *name = text_signal_name(signo);
    struct error error;

    error_set_status(&error, STATUS_SLOT_LOST,
                     "slot %d got %s before it had joined the job",
                     job->slot->index, name);
    free(name);
    rendezvous_client_close(job->rendezvous, &error, NULL);
    if (slot_shares_signal(job->slot, sender))
        job_disconnect_silently(job, error.status);
    else
        job_disconnect(job, &error);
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
    } else if (job->state == JOB_STATE_CONNECTING &&
               signals_is_terminating(signo)) {
        job_quit_on_signal(job, signo, sender);
    }
}

void job_signal_cb(evutil_socket_t fd, short what, void *arg)
{
    struct signalfd_siginfo info;

    while (read(fd, &info, sizeof(info)) == sizeof(info))
        job_on_signal(arg, (int)info.ssi_signo, (pid_t)info.ssi_pid);
}
