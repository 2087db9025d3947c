#include "batch/slot.h"

#include <stdlib.h>

#include "batch/condor.h"
#include "host/host.h"

static int slot_rehearse(struct slot *slot, int count, struct error *error)
{
    slot->count = count;
    slot->cpus = slot->cpus > count ? slot->cpus / count : 1;
    slot->cpus_are_granted = false;
    slot->is_rehearsal = true;
    slot->meeting = meeting_memory_create(error);
    return slot->meeting ? 0 : -1;
}

static int slot_locate(struct slot *slot, const struct slot_request *request,
                       struct error *error)
{
    bool is_left_to_condor =
        !request->local && !request->rehearsal_count && !request->count;

    if (condor_describe_slot(slot, is_left_to_condor, error) < 0)
        return -1;
    if (request->rehearsal_count)
        return slot_rehearse(slot, request->rehearsal_count, error);
    if (!request->count)
        return 0;
    slot->index = request->index;
    slot->count = request->count;
    slot->meeting = meeting_directory_create(request->rendezvous, error);
    return slot->meeting ? 0 : -1;
}

struct slot *slot_create(const struct slot_request *request,
                         struct error *error)
{
    struct slot *slot = xcalloc(1, sizeof(*slot));

    slot->count = 1;
    slot->cpus = host_usable_cpus();
    if (slot_locate(slot, request, error) < 0) {
        slot_destroy(slot);
        return NULL;
    }
    return slot;
}

void slot_destroy(struct slot *slot)
{
    if (!slot)
        return;
    transfer_destroy(slot->transfer);
    meeting_destroy(slot->meeting);
    strv_release(&slot->addresses);
    strv_release(&slot->user_variables);
    free(slot->scratch);
    free(slot);
}

void slot_log(const struct slot *slot, const char *text)
{
    if (slot->scratch)
        condor_log(text);
}

char *slot_site_mpi(const struct slot *slot)
{
    return slot->scratch ? condor_config_value("OPENMPI_INSTALL_PATH") : NULL;
}
