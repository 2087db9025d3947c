/* Decides which of a host's NICs are on the job's fabric, and so may be given
 * to a rank, wherever they are in the host. */
#ifndef PCL_PLAN_NIC_FILTER_H
#define PCL_PLAN_NIC_FILTER_H

#include "plan/placement.h"

struct nic_filter {
    enum rdma_transport transport;
    int least_rate;
    /* If this borrowed string is not NULL, the filter admits only those NICs of
     * that fabric that can be selected for libfabric's verbs provider. */
    const char *fabric;
};

/* Return a filter for the NICs of the job's transport that are as fast as the
 * best one of the slowest host.  Slower ones are on a network for storage or
 * management.  The transport is none if the hosts have none in common. */
struct nic_filter nic_filter_choose(const struct placement *placement);

/* Return whether FILTER admits the NIC at INDEX in HARDWARE. */
bool nic_filter_admits(const struct nic_filter *filter,
                       const struct hardware *hardware, int index);

/* Return the rate of the fastest NIC that FILTER admits, or -1 if there is
 * none. */
int nic_filter_best_rate(const struct nic_filter *filter,
                         const struct hardware *hardware);

/* libfabric takes FI_VERBS_DEVICE_NAME as a prefix, so "mlx5_1" also admits
 * mlx5_10.  Return whether NIC's name admits another device of HARDWARE. */
bool nic_name_is_ambiguous(const struct nic *nic,
                           const struct hardware *hardware);

bool host_has_usable_nic(const struct hardware *hardware);
enum rdma_transport host_preferred_transport(const struct hardware *hardware);

#endif
