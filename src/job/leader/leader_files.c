/* Performs the leader's actions that move files between the slots. */
#include "job/leader/leader_private.h"

static void leader_log_notices(struct leader *leader,
                               const struct stage_result *result)
{
    const struct leader_output *output = &leader->job->config.output;

    for (size_t i = 0; i < result->notices.count; i++)
        output->log_msg(result->notices.items[i], output->arg);
    leader->has_file_notices |= result->notices.count > 0;
}

static void staged_in_cb(const struct stage_result *result, void *arg)
{
    struct leader *leader = arg;

    leader_log_notices(leader, result);
    step_note_staged(leader->job, FAULT_LAUNCHER, &result->error);
    step_act(leader->job);
}

void leader_stage_in(struct leader *leader)
{
    const struct job_options *options = &leader->config->job;
    struct error error = {0};

    allocation_complete(leader->allocation);
    leader->is_staging =
        file_sync_configure(leader->file_sync, &options->sync,
                            options->peer_timeout_ms / 1000.0, &error) == 0 &&
        file_sync_stage_in(leader->file_sync,
                           quorum_inventories(leader->quorum), staged_in_cb,
                           leader);
    if (!leader->is_staging)
        step_note_staged(leader->job, FAULT_LAUNCHER, &error);
}

/* Every slot's notices have come before its CLEANED_UP, so --strict can check.
 */
static void leader_note_staged_out(struct leader *leader,
                                   const struct stage_result *result)
{
    struct error error = result->error;
    const struct fault so_far = leader_logic_result(leader->job->logic);

    leader_log_notices(leader, result);
    if (!error.status && leader->config->job.strict &&
        (so_far.error.status == 0 ||
         leader_logic_sequel(leader->job->logic) == SEQUEL_CHECKPOINT) &&
        (leader->has_file_notices || report_has_notices(leader->job->report)))
        error_set(&error, "--strict fails the job, because a notice above "
                          "shows that its result may be wrong");
    step_note_staged(leader->job, FAULT_INCOMPLETE, &error);
}

static void staged_out_cb(const struct stage_result *result, void *leader)
{
    leader_note_staged_out(leader, result);
    step_act(((struct leader *)leader)->job);
}

void leader_stage_out(struct leader *leader, enum sequel sequel)
{
    static const enum stage_purpose purposes[] = {
        [SEQUEL_NONE] = STAGE_FOR_END,
        [SEQUEL_CHECKPOINT] = STAGE_FOR_CHECKPOINT,
        [SEQUEL_RESTART] = STAGE_FOR_RESTART,
    };

    leader->is_staging = file_sync_stage_out(
        leader->file_sync, purposes[sequel], staged_out_cb, leader);
    if (!leader->is_staging)
        leader_note_staged_out(leader, &(struct stage_result){0});
}
