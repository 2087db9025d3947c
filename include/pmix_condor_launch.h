/* Keys that a program started by pmix_condor_launch can ask PMIx for, besides
 * the standard ones.  Nothing needs to be linked. */
#ifndef PMIX_CONDOR_LAUNCH_H
#define PMIX_CONDOR_LAUNCH_H

/* uint32_t, of PMIX_RANK_WILDCARD: the job's slots, with a rank or not. */
#define PCL_KEY_SLOT_COUNT "pcl.slot.count"

/* Where a rank runs.  PMIx_Query_info() answers these for any rank of the job,
 * named in a PMIX_PROCID qualifier; examples/where.c shows how.  PMIx_Get() has
 * them for those in PMIX_LOCAL_PEERS, and PCL_KEY_SLOT as --rank-keys says.
 *
 * Never qualify a query by PMIX_RANK alone: that crashes OpenPMIx 4.2.2's
 * server. */

/* uint32_t: its slot. */
#define PCL_KEY_SLOT "pcl.slot"

/* char *: its host.  PMIX_HOSTNAME differs where a host has several islands. */
#define PCL_KEY_HOST "pcl.host"

/* char *: the CPUs that it is pinned to, as in "0-3,8"; empty if it is not. */
#define PCL_KEY_CPUS "pcl.cpus"

/* char *: the ids of its own GPUs, with commas between them. */
#define PCL_KEY_GPUS "pcl.gpus"

/* char *: its nearest ports, as in "mlx5_1:1,mlx5_0:1", the preferred first. */
#define PCL_KEY_NICS "pcl.nics"

/* A world has a process set for each program, slot and host that has a rank.
 * Its name is one of these, and the program's or slot's number or the host's
 * name. */
#define PCL_PSET_APP "pcl://app/"
#define PCL_PSET_SLOT "pcl://slot/"
#define PCL_PSET_HOST "pcl://host/"

#endif
