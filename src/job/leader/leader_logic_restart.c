/* Decides whether the ranks start again after this attempt, and words the line
 * that says so. */
#include "job/leader/leader_logic_private.h"

#include <stdlib.h>
#include <string.h>

#include "base/exit_status.h"

static bool fault_is_loss(const struct fault *fault)
{
    return fault->kind == FAULT_SLOT_LOST || fault->kind == FAULT_EVICTION ||
           (fault->kind == FAULT_INCOMPLETE &&
            fault->error.status == STATUS_SLOT_LOST);
}

/* Return whether every slot can take part in another attempt, with its files.
 */
static bool logic_has_slots(const struct leader_logic *logic)
{
    int status = logic->incomplete.status;

    if (logic->config.slots_return)
        return status == 0 || status == STATUS_SLOT_LOST;
    return status == 0 && !logic->is_terminated &&
           !memchr(logic->is_lost, true, (size_t)logic->config.slot_count);
}

/* Return whether another attempt could do better than RESULT.  With
 * --keep-going, ranks that have run to their end are not started again. */
static bool logic_may_recover(const struct leader_logic *logic,
                              const struct fault *result)
{
    if (logic->is_ended_on_purpose || !logic_has_slots(logic) ||
        !job_history_is_failure(&logic->history, result))
        return false;
    return fault_is_loss(result) ||
           (fault_is_of_rank(result) &&
            (!logic->config.keep_going || logic->is_terminated ||
             logic->trigger.kind != FAULT_NONE));
}

enum sequel leader_logic_sequel(const struct leader_logic *logic)
{
    const struct leader_logic_config *config = &logic->config;
    const struct fault result = leader_logic_result(logic);

    if (config->checkpoint_status && !logic->is_terminated &&
        result.error.status == config->checkpoint_status)
        return SEQUEL_CHECKPOINT;
    if (logic->announced.kind != FAULT_NONE)
        return logic->announced_sequel;
    if (!logic_may_recover(logic, &result))
        return SEQUEL_NONE;
    if (!logic->has_started)
        return SEQUEL_REJOIN;
    return config->restart < config->restart_limit ? SEQUEL_RESTART
                                                   : SEQUEL_NONE;
}

/* The loss of a slot implies that of its files. */
char *leader_logic_describe_sequel(const struct leader_logic *logic)
{
    const struct fault *result = &logic->announced;
    char *cause = error_describe(&result->error);
    struct buf line = {0};

    buf_printf(&line, "%s", cause);
    if (logic->incomplete.status && result->kind != FAULT_SLOT_LOST &&
        result->kind != FAULT_INCOMPLETE)
        buf_printf(&line, "; %s", logic->incomplete.text);
    if (logic->announced_sequel == SEQUEL_REJOIN && logic->config.restart > 0)
        buf_printf(&line, "; restart %d also waits for this slot",
                   logic->config.restart);
    else if (logic->announced_sequel == SEQUEL_REJOIN)
        buf_printf(&line, "; no rank has started, so the job waits for the "
                          "slot to join again");
    else
        buf_printf(&line, "; restart %d of %d%s", logic->config.restart + 1,
                   logic->config.restart_limit,
                   fault_is_loss(result) ? " begins when the slot is back"
                                         : "");
    free(cause);
    return buf_take(&line);
}

const char *leader_logic_explain_end(const struct leader_logic *logic)
{
    const struct fault *result = &logic->announced;

    if (!logic_may_recover(logic, result))
        return "";
    if (logic->config.restart_limit > 0)
        return " (no restart is left)";
    return fault_is_loss(result)
               ? " (with --restarts, it would wait for the slot)"
               : "";
}
