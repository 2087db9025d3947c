/* Finds out which slot this process is to run, if any: one of a batch system,
 * one of several that it forks, or the one that it had before a restart. */
#include "job/job.h"

#include "base/log.h"
#include "batch/local_slots.h"
#include "batch/slurm_frontend.h"
#include "env/environment.h"
#include "host/host.h"
#include "job/job_slot.h"
#include "mesh/tls.h"

static int job_run_local_slots(struct slot *slot, const struct config *config,
                               struct rejoin *rejoin)
{
    int status = 0;

    if (slot->count > 1)
        tls_prepare();
    return local_slots_fork(slot, &status) ? job_run_slot(slot, config, rejoin)
                                           : status;
}

static int job_run_attempt(const struct config *config, struct rejoin *rejoin)
{
    bool is_frontend = slot_needs_frontend(&config->slot);
    struct error error;
    int status = 0;

    if (is_frontend && !config->config_error.status)
        return frontend_run(config->arguments);
    alloc_tune();
    host_raise_limits();
    environment_prepare_own();
    struct slot *slot = is_frontend ? NULL : slot_create(&config->slot, &error);
    if (!slot || (slot->is_simulated && config->config_error.status)) {
        error = config->config_error.status ? config->config_error : error;
        log_error(&error);
        status = error.status;
    } else if (slot->is_simulated && !slot->is_restarted) {
        status = job_run_local_slots(slot, config, rejoin);
    } else {
        status = job_run_slot(slot, config, rejoin);
    }
    slot_destroy(slot);
    return status;
}

int job_run(const struct config *given)
{
    struct config config = *given;
    struct rejoin rejoin;
    struct error error;
    int rc = rejoin_load(&rejoin, &error);

    config.attempt = rejoin.attempt;
    config.slot.record = rejoin.is_restart ? &rejoin.successor.record : NULL;
    config.slot.former_index = rejoin.slot;
    if (rc < 0)
        log_error(&error);
    int status = rc < 0 ? error.status : job_run_attempt(&config, &rejoin);
    rejoin_release(&rejoin);
    return status;
}
