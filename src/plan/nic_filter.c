#include "plan/nic_filter.h"

#include <string.h>
#include <strings.h>

bool nic_name_is_ambiguous(const struct nic *nic,
                           const struct hardware *hardware)
{
    size_t length = strlen(nic->port.device);

    for (int i = 0; i < hardware->nic_count; i++) {
        const char *other = hardware->nics[i].port.device;

        if (strncasecmp(other, nic->port.device, length) == 0 && other[length])
            return true;
    }
    return false;
}

/* libfabric's verbs provider connects by IP address.  It skips a device without
 * one, or gives it an address of a format that the other ranks may not use. */
static bool nic_can_be_selected_for_verbs(const struct nic *nic,
                                          const struct hardware *hardware)
{
    const struct rdma_port *port = &nic->port;

    return (rdma_port_has_ucx(port) || port->transport == RDMA_IWARP) &&
           port->has_ip_address &&
           (port->interface[0] || !nic_name_is_ambiguous(nic, hardware));
}

bool nic_filter_admits(const struct nic_filter *filter,
                       const struct hardware *hardware, int index)
{
    const struct nic *nic = &hardware->nics[index];

    return nic->port.state == RDMA_USABLE &&
           nic->port.transport == filter->transport &&
           nic->port.rate >= filter->least_rate &&
           (!filter->fabric || (strcmp(nic->fabric, filter->fabric) == 0 &&
                                nic_can_be_selected_for_verbs(nic, hardware)));
}

int nic_filter_best_rate(const struct nic_filter *filter,
                         const struct hardware *hardware)
{
    int best = -1;

    for (int i = 0; i < hardware->nic_count; i++) {
        if (nic_filter_admits(filter, hardware, i) &&
            hardware->nics[i].port.rate > best)
            best = hardware->nics[i].port.rate;
    }
    return best;
}

/* Return a bit for each transport for which HARDWARE has a usable NIC. */
static unsigned host_transports(const struct hardware *hardware)
{
    unsigned transports = 0;

    for (int i = 0; i < hardware->nic_count; i++) {
        if (hardware->nics[i].port.state == RDMA_USABLE)
            transports |= 1U << hardware->nics[i].port.transport;
    }
    return transports;
}

static enum rdma_transport transports_best(unsigned transports)
{
    enum rdma_transport best = RDMA_TRANSPORT_COUNT - 1;

    while (best > RDMA_TRANSPORT_NONE && !(transports & 1U << best))
        best--;
    return best;
}

bool host_has_usable_nic(const struct hardware *hardware)
{
    return host_transports(hardware) != 0;
}

enum rdma_transport host_preferred_transport(const struct hardware *hardware)
{
    return transports_best(host_transports(hardware));
}

/* Without the job's choice, as for a topology file, no link rate is known, so
 * take the preferred transport that the hosts have in common.  Hosts without a
 * usable NIC are ignored: they use TCP, which the variables never exclude. */
static enum rdma_transport
placement_transport(const struct placement *placement)
{
    unsigned common = ~0U;

    if (placement->request.transport != RDMA_TRANSPORT_NONE)
        return placement->request.transport;
    for (int i = 0; i < placement->host_count; i++) {
        unsigned transports = host_transports(placement->hosts[i].hardware);

        common &= transports ? transports : common;
    }
    return transports_best(common);
}

struct nic_filter nic_filter_choose(const struct placement *placement)
{
    struct nic_filter filter = {.transport = placement_transport(placement)};
    int least = -1;

    for (int i = 0; i < placement->host_count; i++) {
        int rate = nic_filter_best_rate(&filter, placement->hosts[i].hardware);

        if (rate >= 0 && (least < 0 || rate < least))
            least = rate;
    }
    filter.least_rate = least;
    return filter;
}
