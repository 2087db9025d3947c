/* The lead's way from phase to phase.  lead_news.c has what moves it along. */
#include "job/leader/leader_private.h"

#include <stdlib.h>

#include "job/agent/hang_monitor.h"

/* For the dying ranks' last words, which should come before ours. */
static const double last_words_seconds = 1;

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
        job_attrs_set_text(lead->job_attrs, JOB_ATTR_PHASE, states[phase]);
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
        !agent_is_written(lead->agent))
        return;
    report_announce(lead->report);
    if (lead->phase == PHASE_WRITING || !agent_is_written(lead->agent)) {
        lead->phase = PHASE_SPEAKING;
        timer_start(lead->step, 0);
        return;
    }
    lead->phase = PHASE_OVER;
    report_log(lead->report, lead->job_attrs);
    protocol_send_int(lead->mesh, MESSAGE_TO_ALL, JOB_EXIT,
                      report_status(lead->report));
}

void lead_note_progress(struct lead *lead)
{
    timer_ensure(lead->step, 0);
}

void lead_finish(struct lead *lead)
{
    lead_enter(lead, PHASE_WRITING);
    gathering_close(lead->gathering);
    agent_flush(lead->agent);
    if (lead->config->timing)
        report_timing(lead->report, lead->timing, lead->mesh);
    lead_note_progress(lead);
}

void lead_end_spawning(struct lead *lead)
{
    spawner_destroy(lead->spawner);
    lead->spawner = NULL;
}

void lead_stop(struct lead *lead, enum stop_mode mode)
{
    lead_end_spawning(lead);
    if (lead->phase == PHASE_GATHERING) {
        lead_finish(lead); /* no one has anything to stop */
        return;
    }
    if (lead->phase < PHASE_STOPPING || mode == STOP_KILL_NO_WAIT)
        protocol_send_int(lead->mesh, MESSAGE_TO_ALL, JOB_STOP, (int)mode);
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
    lead_stop(arg, STOP_KILL);
}

void lead_fail(struct lead *lead, const struct error *error)
{
    report_add(lead->report,
               &(struct fault){.kind = FAULT_PRIMARY, .error = *error});
    lead_stop(lead, STOP_KILL);
}

static void gathering_failed_cb(const struct error *error, void *arg)
{
    lead_fail(arg, error);
}

void lead_discover(struct lead *lead)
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
    job_attrs_set_number(lead->job_attrs, JOB_ATTR_RANKS,
                         lead->plan->rank_count);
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
        lead_stop(lead, STOP_KILL);
        return;
    }
    lead_enter(lead, PHASE_RUNNING);
    ledger_start_first(lead->ledger, lead->placement);
    lead->spawner = spawner_create(&(struct spawner_config){
        lead->loop, lead->mesh, lead->rpc, lead->ledger, lead->report});
    if (lead->config->timeout > 0)
        timer_start(lead->timeout, lead->config->timeout);
}

void lead_on_answer(struct lead *lead, int slot, enum phase awaited_in)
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

void lead_cut_grace(struct lead *lead, const char *when)
{
    if (lead->phase == PHASE_RUNNING)
        report_overstay(lead->report, ledger_busy_slot(lead->ledger),
                        lead->plan, lead->terminated_by, when);
    lead_stop(lead, STOP_KILL_NO_WAIT);
}

static void grace_cb(void *arg)
{
    lead_cut_grace(arg, "when --grace ran out");
}

static void inquired_cb(const char *awaited, void *arg)
{
    struct lead *lead = arg;

    if (lead->phase == PHASE_RUNNING && lead->has_timed_out)
        report_timeout(lead->report, lead->config->timeout, awaited);
    else if (lead->phase == PHASE_RUNNING && awaited)
        report_stall(lead->report, STALL_SECONDS, awaited);
    if (lead->has_timed_out)
        lead_stop(lead, STOP_KILL_NO_WAIT);
}

static void timeout_cb(void *arg)
{
    struct lead *lead = arg;

    lead->has_timed_out = true;
    if (lead->phase == PHASE_RUNNING)
        inquiry_begin(lead->inquiry, 0);
    else
        lead_stop(lead, STOP_KILL_NO_WAIT);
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
        .rpc = config->rpc,
        .slot = slot,
        .config = config->config,
        .agent = config->agent,
        .roll = roll_create(slot->count),
        .is_lost = xcalloc((size_t)slot->count, sizeof(bool)),
        .canvass = canvass_create(config->mesh, slot, settings),
        .report = report_create(slot, config->agent),
        .job_attrs = job_attrs_create(slot),
        .name_server = name_server_create(loop, config->rpc),
        .timing = timing_create(slot->start_time),
        .relay = relay_create(slot->count),

        .suspect = timer_create_oneshot(loop, suspect_cb, lead),
        .grace = timer_create_oneshot(loop, grace_cb, lead),
        .timeout = timer_create_oneshot(loop, timeout_cb, lead),
        .last_words = timer_create_oneshot(loop, last_words_cb, lead),
        .step = timer_create_oneshot(loop, step_cb, lead),
    };
    lead->ledger = ledger_create(lead->mesh, lead->report, lead->name_server,
                                 settings->keep_going);
    lead->inquiry =
        inquiry_create(loop, lead->mesh, lead->ledger, inquired_cb, lead);
    lead->gathering = gathering_create(loop, lead->mesh, slot, lead->config,
                                       gathering_failed_cb, lead, error);
    if (!lead->gathering) {
        lead_destroy(lead);
        return NULL;
    }
    job_attrs_set_text(lead->job_attrs, JOB_ATTR_PHASE, "joining");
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
    name_server_destroy(lead->name_server);
    canvass_destroy(lead->canvass);
    gathering_destroy(lead->gathering);
    job_attrs_destroy(lead->job_attrs);
    relay_destroy(lead->relay);
    timing_destroy(lead->timing);
    report_destroy(lead->report);
    free(lead->is_lost);

    roll_destroy(lead->roll);
    free(lead);
}
