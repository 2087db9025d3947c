#include "job/lead.h"

#include <signal.h>
#include <string.h>

#include "base/signals.h"
#include "base/status.h"
#include "base/text.h"
#include "base/timer.h"
#include "batch/bulletin.h"
#include "job/canvass.h"

#include "job/gathering.h"
#include "job/inquiry.h"
#include "job/relay.h"
#include "job/report.h"
#include "job/roll.h"
#include "job/spawner.h"
#include "job/timing.h"
#include "job/watch.h"

/* For the true cause to be reported, after a rank that looks like its
 * victim. */
static const double suspect_seconds = 0.25;

/* For the dying ranks' last words, which should come before ours. */
static const double last_words_seconds = 1;

/* Each phase up to STOPPING ends when every slot has answered. */
enum phase {
    PHASE_GATHERING, /* JOIN */
    PHASE_SURVEYING, /* SURVEYED */
    PHASE_SOUNDING,  /* SOUNDED */
    PHASE_PREPARING, /* READY */
    PHASE_RUNNING,   /* IDLE, for every world */
    PHASE_STOPPING,  /* DONE */
    PHASE_WRITING,   /* the rest of the output */
    PHASE_SPEAKING,  /* our own last message */
    PHASE_OVER,
};

struct lead {
    struct event_base *loop;
    struct mesh *mesh;
    struct fetches *fetches;
    const struct slot *slot;
    const struct config *config;
    struct member *member;
    enum phase phase;
    struct gathering *gathering;
    struct canvass *canvass;
    const struct placement *placement; /* the canvass's, once it has one */
    const struct plan *plan;           /* likewise */
    struct roll *roll;
    bool *is_lost; /* by slot */
    struct report *report;
    struct bulletin *bulletin;
    int joined_count;
    struct relay *relay;
    struct timing *timing;
    int terminated_by; /* the first terminating signal, or 0 */

    bool has_stalled;
    bool has_timed_out;
    struct registry *registry;
    struct ledger *ledger;
    struct spawner *spawner; /* while worlds may start */
    struct inquiry *inquiry;
    struct timer *suspect;
    struct timer *grace;
    struct timer *timeout;
    struct timer *last_words;
    struct timer *step;
};

static void lead_enter(struct lead *lead, enum phase phase)
{
    static const char *const doings[PHASE_OVER + 1] = {
        [PHASE_GATHERING] = "the slots joined",
        [PHASE_SURVEYING] = "they looked at their hosts",
        [PHASE_SOUNDING] = "they tried the networks",
        [PHASE_PREPARING] = "they found the program and started PMIx",
        [PHASE_RUNNING] = "the ranks ran",
        [PHASE_STOPPING] = "the slots cleaned up",
    };

    static const char *const states[PHASE_OVER + 1] = {
        [PHASE_SURVEYING] = "preparing",
        [PHASE_RUNNING] = "running",
        [PHASE_STOPPING] = "stopping"};

    if (states[phase])
        bulletin_set_text(lead->bulletin, BULLETIN_PHASE, states[phase]);
    if (doings[lead->phase])
        timing_mark(lead->timing, doings[lead->phase]);
    lead->phase = phase;
    roll_call(lead->roll, lead->is_lost);
}

/* From the loop, so that faults which the last writes caused come first. */
static void step_cb(void *arg)
{
    struct lead *lead = arg;

    if (lead->phase < PHASE_WRITING || lead->phase == PHASE_OVER ||
        !member_is_written(lead->member))
        return;
    report_announce(lead->report);
    if (lead->phase == PHASE_WRITING || !member_is_written(lead->member)) {
        lead->phase = PHASE_SPEAKING;
        timer_start(lead->step, 0);
        return;
    }
    lead->phase = PHASE_OVER;
    report_log(lead->report, lead->bulletin);
    protocol_send_int(lead->mesh, MESSAGE_TO_ALL, JOB_EXIT,
                      report_status(lead->report));
}

void lead_note_progress(struct lead *lead)
{
    timer_ensure(lead->step, 0);
}

static void lead_finish(struct lead *lead)
{
    lead_enter(lead, PHASE_WRITING);
    gathering_close(lead->gathering);
    member_flush(lead->member);
    if (lead->config->timing)
        report_timing(lead->report, lead->timing, lead->mesh);
    lead_note_progress(lead);
}

static void lead_end_spawning(struct lead *lead)
{
    spawner_destroy(lead->spawner);
    lead->spawner = NULL;
}

static void lead_stop(struct lead *lead, enum stop_manner manner)
{
    lead_end_spawning(lead);
    if (lead->phase == PHASE_GATHERING) {
        lead_finish(lead); /* no one has anything to stop */
        return;
    }
    if (lead->phase < PHASE_STOPPING || manner == STOP_HURRIED)
        protocol_send_int(lead->mesh, MESSAGE_TO_ALL, JOB_STOP, (int)manner);
    if (lead->phase < PHASE_STOPPING)
        lead_enter(lead, PHASE_STOPPING);
    timer_ensure(lead->last_words, last_words_seconds);
}

static void last_words_cb(void *arg)
{
    const struct lead *lead = arg;

    report_announce(lead->report);
}

static void suspect_cb(void *arg)
{
    lead_stop(arg, STOP_AT_ONCE);
}

void lead_fail(struct lead *lead, const struct error *error)
{
    report_add(lead->report,
               &(struct fault){.kind = FAULT_CAUSE, .error = *error});
    lead_stop(lead, STOP_AT_ONCE);
}

static void gathering_failed_cb(const struct error *error, void *arg)
{
    lead_fail(arg, error);
}

static void lead_follow(struct lead *lead, enum ruling ruling)
{
    if (ruling == RULING_STOP)
        lead_stop(lead, STOP_AT_ONCE);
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
        lead_stop(lead, STOP_GENTLY);
    else
        lead_follow(lead, ruling);
    if (lead->spawner)
        spawner_note_vacancy(lead->spawner);
}

static void lead_survey(struct lead *lead)
{
    mesh_seal(lead->mesh);
    canvass_ask(lead->canvass, gathering_inventories(lead->gathering));
    lead_enter(lead, PHASE_SURVEYING);
}

static void lead_plan(struct lead *lead)
{
    struct error error;

    lead->placement = canvass_conclude(lead->canvass, &error);
    if (!lead->placement) {
        lead_fail(lead, &error);
        return;
    }
    lead->plan = lead->placement->plan;
    bulletin_set_number(lead->bulletin, BULLETIN_RANKS, lead->plan->rank_count);
    lead_enter(lead, PHASE_PREPARING);
}

static void lead_start(struct lead *lead)
{
    struct strv warnings = {0};
    struct error error;

    canvass_warn(lead->canvass, &warnings);
    report_plan(lead->report, lead->placement, lead->config, &warnings);
    strv_release(&warnings);
    if (report_findings(lead->report, canvass_judge(lead->canvass),
                        lead->config, &error) < 0) {
        lead_fail(lead, &error);
        return;
    }
    if (lead->config->settings.dry_run || lead->config->settings.check) {
        lead_stop(lead, STOP_AT_ONCE);
        return;
    }
    lead_enter(lead, PHASE_RUNNING);
    ledger_start_first(lead->ledger, lead->placement);
    lead->spawner = spawner_create(&(struct spawner_config){
        lead->loop, lead->mesh, lead->fetches, lead->ledger, lead->report});
    if (lead->config->timeout > 0)
        timer_start(lead->timeout, lead->config->timeout);
}

static int lead_on_join(struct lead *lead, int slot, struct reader *reader)
{
    struct fault refusal = fault_unpack(reader);

    timing_count_reads(lead->timing, reader_int(reader, 0, INT32_MAX));
    canvass_introduce(lead->canvass, slot, reader);
    if (gathering_add(lead->gathering, slot, reader) < 0)
        return -1;
    if (lead->phase != PHASE_GATHERING)
        return 0;
    bulletin_set_number(lead->bulletin, BULLETIN_SLOTS_JOINED,
                        ++lead->joined_count);
    if (refusal.kind != FAULT_NONE) {
        if (slot != 0)
            error_set(&refusal.error, "slot %d on %s: %s", slot,
                      gathering_inventories(lead->gathering)[slot].host,
                      refusal.error.text);
        report_refuse(lead->report, &refusal.error);
        gathering_shorten(lead->gathering);
    }
    if (!gathering_is_complete(lead->gathering))
        return 0;
    gathering_close(lead->gathering);
    if (report_status(lead->report) != 0)
        lead_finish(lead);
    else
        lead_survey(lead);
    return 0;
}

static void lead_on_answer(struct lead *lead, int slot, enum phase awaited_in)
{
    if (lead->phase != awaited_in || !roll_answer(lead->roll, slot))
        return;
    if (lead->phase == PHASE_SURVEYING && canvass_sound(lead->canvass)) {
        lead_enter(lead, PHASE_SOUNDING);
    } else if (lead->phase <= PHASE_SOUNDING) {
        lead_plan(lead);
    } else if (lead->phase == PHASE_PREPARING) {
        lead_start(lead);
    } else {
        lead_finish(lead);
    }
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
    lead_stop(lead, STOP_AT_ONCE);
    for (int i = 0; i < lead->slot->count; i++) {
        if (lead->is_lost[i])
            lead_on_answer(lead, i, PHASE_STOPPING);
    }
}

static void lead_cut_grace(struct lead *lead, const char *when)
{
    if (lead->phase == PHASE_RUNNING)
        report_overstay(lead->report, ledger_busy_slot(lead->ledger),
                        lead->plan, lead->terminated_by, when);
    lead_stop(lead, STOP_HURRIED);
}

static void grace_cb(void *arg)
{
    lead_cut_grace(arg, "when --grace ran out");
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
            lead_stop(lead, STOP_AT_ONCE);
    }
    if (is_second_interrupt)
        lead_cut_grace(lead, "at the second Ctrl-C");
    else if (is_new && lead->phase == PHASE_RUNNING)
        protocol_send_pair(lead->mesh, MESSAGE_TO_ALL, JOB_SIGNAL, signo,
                           is_delivered);
}

static void inquired_cb(const char *awaited, void *arg)
{
    struct lead *lead = arg;

    if (lead->phase == PHASE_RUNNING && lead->has_timed_out)
        report_timeout(lead->report, lead->config->timeout, awaited);
    else if (lead->phase == PHASE_RUNNING && awaited)
        report_stall(lead->report, STALL_SECONDS, awaited);
    if (lead->has_timed_out)
        lead_stop(lead, STOP_HURRIED);
}

static void timeout_cb(void *arg)
{
    struct lead *lead = arg;

    lead->has_timed_out = true;
    if (lead->phase == PHASE_RUNNING)
        inquiry_begin(lead->inquiry, 0);
    else
        lead_stop(lead, STOP_HURRIED);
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
                   &(struct fault){.kind = FAULT_CAUSE,
                                   .error.status = lead->has_timed_out
                                                       ? STATUS_TIMEOUT
                                                       : STATUS_REFUSED});
    return 0;
}

/* SURVEYED, SOUNDED and READY. */
static int lead_on_groundwork(struct lead *lead, const struct message *message)
{
    struct reader reader = message_reader(message);
    enum phase awaited_in = PHASE_SURVEYING;

    if (message->kind == JOB_SOUNDED) {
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
        message->kind == JOB_VACATED ? reader_int(&reader, 0, INT32_MAX) : 0;

    if (!reader_finished(&reader))
        return -1;
    if (lead->phase != PHASE_RUNNING)
        return 0;
    if (message->kind == JOB_LINKED) {
        ledger_on_linked(lead->ledger, world);
    } else if (message->kind == JOB_VACATED) {
        ledger_on_vacated(lead->ledger, world, app, message->from);
    } else if (message->kind == JOB_IDLE) {
        lead_on_idle(lead, world, message->from);
    } else if (message->kind == JOB_NEEDED) {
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
    case JOB_SURVEYED:
    case JOB_SOUNDED:
    case JOB_READY:
        return lead_on_groundwork(lead, message);
    case JOB_LINKED:
    case JOB_VACATED:
    case JOB_IDLE:
    case JOB_NEEDED:
    case JOB_STALLED:
        return lead_on_world_news(lead, message);
    case JOB_PREPARED:
        fault = fault_unpack(&reader);
        if (!reader.failed && lead->spawner)
            spawner_on_prepared(lead->spawner, message->from, &fault);
        break;
    case JOB_DONE:
        lead_on_answer(lead, message->from, PHASE_STOPPING);
        break;
    case JOB_FAULT:
        fault = fault_unpack(&reader);
        if (!reader.failed)
            lead_on_fault(lead, &fault);
        break;

    case JOB_SIGNALLED:
        lead_on_signalled(lead, message->from, &reader);
        break;
    case JOB_NOTICE:
        return lead_on_notice(lead, &reader);
    case JOB_COUNTED:
        return inquiry_add(lead->inquiry, message->from, &reader);
    default:
        return -1;
    }
    return reader_finished(&reader) ? 0 : -1;
}

struct lead *lead_create(const struct lead_config *config, struct error *error)
{
    struct event_base *loop = config->loop;
    const struct slot *slot = config->slot;
    const struct settings *settings = &config->config->settings;
    struct lead *lead = xcalloc(1, sizeof(*lead));

    *lead = (struct lead){
        .loop = loop,
        .mesh = config->mesh,
        .fetches = config->fetches,
        .slot = slot,
        .config = config->config,
        .member = config->member,
        .roll = roll_create(slot->count),
        .is_lost = xcalloc((size_t)slot->count, sizeof(bool)),
        .canvass = canvass_create(config->mesh, slot, settings),
        .report = report_create(slot, config->member),
        .bulletin = bulletin_create(slot),
        .registry = registry_create(loop, config->fetches),
        .timing = timing_create(slot->start_time),
        .relay = relay_create(slot->count),

        .suspect = timer_new(loop, suspect_cb, lead),
        .grace = timer_new(loop, grace_cb, lead),
        .timeout = timer_new(loop, timeout_cb, lead),
        .last_words = timer_new(loop, last_words_cb, lead),
        .step = timer_new(loop, step_cb, lead),
    };
    lead->ledger = ledger_create(lead->mesh, lead->report, lead->registry,
                                 settings->keep_going);
    lead->inquiry =
        inquiry_create(loop, lead->mesh, lead->ledger, inquired_cb, lead);
    lead->gathering = gathering_create(loop, lead->mesh, slot, lead->config,
                                       gathering_failed_cb, lead, error);
    if (!lead->gathering) {
        lead_destroy(lead);
        return NULL;
    }
    bulletin_set_text(lead->bulletin, BULLETIN_PHASE, "joining");
    timing_mark(lead->timing, "slot 0 opened the meeting");
    return lead;
}

void lead_destroy(struct lead *lead)
{
    if (!lead)
        return;

    timer_destroy(lead->suspect);
    timer_destroy(lead->grace);
    timer_destroy(lead->timeout);
    timer_destroy(lead->last_words);
    timer_destroy(lead->step);
    spawner_destroy(lead->spawner);
    inquiry_destroy(lead->inquiry);
    ledger_destroy(lead->ledger);
    registry_destroy(lead->registry);
    canvass_destroy(lead->canvass);
    gathering_destroy(lead->gathering);
    bulletin_destroy(lead->bulletin);
    relay_destroy(lead->relay);
    timing_destroy(lead->timing);
    report_destroy(lead->report);
    free(lead->is_lost);

    roll_destroy(lead->roll);
    free(lead);
}
