/* What the lead makes of the slots' messages, and of their loss. */
#include <signal.h>

#include "base/exit_status.h"
#include "base/signals.h"
#include "job/leader/leader_private.h"

/* For the true cause to be reported, after a rank that looks like its
 * victim. */
static const double suspect_seconds = 0.25;

static void lead_follow(struct lead *lead, enum ruling ruling)
{
    if (ruling == RULING_STOP)
        lead_stop(lead, STOP_KILL);
    else if (ruling == RULING_STOP_SOON)
        timer_ensure(lead->suspect, suspect_seconds);
}

static void lead_on_fault(struct lead *lead, const struct fault *fault)
{
    enum ruling ruling = ledger_on_fault(lead->ledger, fault);

    /* After SIGTERM each rank gets its full time, whatever the others do. */
    if (!lead->terminated_by || lead->phase != PHASE_RUNNING || fault->is_abort)
        lead_follow(lead, ruling);
}

static void lead_on_idle(struct lead *lead, int world, int slot)
{
    enum ruling ruling = ledger_on_idle(lead->ledger, world, slot);

    if (ledger_is_idle(lead->ledger))
        lead_stop(lead, STOP_NORMAL);
    else
        lead_follow(lead, ruling);
    if (lead->spawner)
        spawner_note_vacancy(lead->spawner);
}

static int lead_on_join(struct lead *lead, int slot, struct reader *reader)
{
    struct fault config_error = fault_unpack(reader);

    timing_count_reads(lead->timing, reader_int(reader, 0, INT32_MAX));
    canvass_introduce(lead->canvass, slot, reader);
    if (gathering_add(lead->gathering, slot, reader) < 0)
        return -1;
    if (lead->phase != PHASE_GATHERING)
        return 0;
    job_attrs_set_number(lead->job_attrs, JOB_ATTR_SLOTS_JOINED,
                         ++lead->joined_count);
    if (config_error.kind != FAULT_NONE) {
        if (slot != 0)
            error_set(&config_error.error, "slot %d on %s: %s", slot,
                      gathering_inventories(lead->gathering)[slot].host,
                      config_error.error.text);
        report_refuse(lead->report, &config_error.error);
        gathering_shorten(lead->gathering);
    }
    if (!gathering_is_complete(lead->gathering))
        return 0;
    gathering_close(lead->gathering);
    if (report_status(lead->report) != 0)
        lead_finish(lead);
    else
        lead_discover(lead);
    return 0;
}

void lead_note_loss(struct lead *lead, int slot, const char *reason)
{
    bool matters = lead->phase < PHASE_STOPPING;

    for (int i = 0; i < lead->slot->count; i++) {
        if (!mesh_is_under(lead->mesh, i, slot))
            continue;
        lead->is_lost[i] = true;
        matters |= lead->phase == PHASE_STOPPING && lead->roll->is_awaited[i];
    }
    if (!matters)
        return;
    report_loss(lead->report, slot,
                gathering_inventories(lead->gathering)[slot].host, lead->plan,
                reason);
    lead_stop(lead, STOP_KILL);
    for (int i = 0; i < lead->slot->count; i++) {
        if (lead->is_lost[i])
            lead_on_answer(lead, i, PHASE_STOPPING);
    }
}

static void lead_on_signalled(struct lead *lead, int slot,
                              struct reader *reader)
{
    int signo = reader_int(reader, 0, NSIG - 1);
    bool is_delivered = reader_bool(reader);
    bool is_new = relay_is_new(lead->relay, slot, signo, timer_now());
    bool is_second_interrupt = is_new && signo == SIGINT && lead->terminated_by;

    if (signals_is_terminating(signo)) {
        if (lead->phase < PHASE_STOPPING || slot == 0)
            report_signal(lead->report, slot,
                          gathering_inventories(lead->gathering)[slot].host,
                          signo, lead->phase < PHASE_RUNNING);
        lead->terminated_by = lead->terminated_by ? lead->terminated_by : signo;
        ledger_note_termination(lead->ledger);
        lead_end_spawning(lead);
        timer_ensure(lead->grace, lead->config->grace);
        if (lead->phase < PHASE_RUNNING)
            lead_stop(lead, STOP_KILL);
    }
    if (is_second_interrupt)
        lead_cut_grace(lead, "at the second Ctrl-C");
    else if (is_new && lead->phase == PHASE_RUNNING)
        protocol_send_pair(lead->mesh, MESSAGE_TO_ALL, JOB_SIGNAL, signo,
                           is_delivered);
}

static int lead_on_notice(const struct lead *lead, struct reader *reader)
{
    enum notice_topic topic =
        (enum notice_topic)reader_int(reader, 0, NOTICE_TOPIC_COUNT - 1);
    const char *text = reader_string(reader, ERROR_TEXT_MAX);

    if (!reader_finished(reader))
        return -1;
    report_notice(lead->report, topic, text);
    /* Without all of its output the job has not succeeded. */
    if (topic == NOTICE_OUTPUT_DROPPED)
        report_add(lead->report,
                   &(struct fault){.kind = FAULT_PRIMARY,
                                   .error.status = lead->has_timed_out
                                                       ? STATUS_TIMEOUT
                                                       : STATUS_LAUNCH_FAILED});
    return 0;
}

/* SURVEYED, SOUNDED and READY. */
static int lead_on_groundwork(struct lead *lead, const struct message *message)
{
    struct reader reader = message_reader(message);
    enum phase awaited_in = PHASE_SURVEYING;

    if (message->kind == JOB_NET_RESULT) {
        canvass_add_sounded(lead->canvass, message->from, &reader);
        awaited_in = PHASE_SOUNDING;
    } else if (message->kind == JOB_READY) {
        canvass_add_ready(lead->canvass, message->from, &reader);
        awaited_in = PHASE_PREPARING;
    } else if (canvass_add(lead->canvass, message->from, &reader) < 0) {
        return -1;
    }
    if (!reader_finished(&reader))
        return -1;
    lead_on_answer(lead, message->from, awaited_in);
    return 0;
}

/* LINKED, VACATED, IDLE, NEEDED and STALLED. */
static int lead_on_world_news(struct lead *lead, const struct message *message)
{
    struct reader reader = message_reader(message);
    int world = reader_int(&reader, 0, INT32_MAX);
    int app =
        message->kind == JOB_APP_EXITED ? reader_int(&reader, 0, INT32_MAX) : 0;

    if (!reader_finished(&reader))
        return -1;
    if (lead->phase != PHASE_RUNNING)
        return 0;
    if (message->kind == JOB_CONNECTED) {
        ledger_on_linked(lead->ledger, world);
    } else if (message->kind == JOB_APP_EXITED) {
        ledger_on_vacated(lead->ledger, world, app, message->from);
    } else if (message->kind == JOB_RANKS_EXITED) {
        lead_on_idle(lead, world, message->from);
    } else if (message->kind == JOB_BLOCKED) {
        lead_follow(lead, ledger_on_needed(lead->ledger, world));
    } else if (!lead->has_stalled) {
        lead->has_stalled = true;
        inquiry_begin(lead->inquiry, world);
    }
    return 0;
}

int lead_receive(struct lead *lead, const struct message *message)
{
    struct reader reader = message_reader(message);
    struct fault fault;

    switch (message->kind) {
    case JOB_JOIN:
        return lead_on_join(lead, message->from, &reader);
    case JOB_RESOURCES:
    case JOB_NET_RESULT:
    case JOB_READY:
        return lead_on_groundwork(lead, message);
    case JOB_CONNECTED:
    case JOB_APP_EXITED:
    case JOB_RANKS_EXITED:
    case JOB_BLOCKED:
    case JOB_STALLED:
        return lead_on_world_news(lead, message);
    case JOB_WORLD_READY:
        fault = fault_unpack(&reader);
        if (!reader.failed && lead->spawner)
            spawner_on_prepared(lead->spawner, message->from, &fault);
        break;
    case JOB_CLEANED_UP:
        lead_on_answer(lead, message->from, PHASE_STOPPING);
        break;
    case JOB_FAULT:
        fault = fault_unpack(&reader);
        if (!reader.failed)
            lead_on_fault(lead, &fault);
        break;

    case JOB_GOT_SIGNAL:
        lead_on_signalled(lead, message->from, &reader);
        break;
    case JOB_NOTICE:
        return lead_on_notice(lead, &reader);
    case JOB_STATUS_REPLY:
        return inquiry_add(lead->inquiry, message->from, &reader);
    default:
        return -1;
    }
    return reader_finished(&reader) ? 0 : -1;
}
