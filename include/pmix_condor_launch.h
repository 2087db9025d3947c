/* PMIx keys that pmix_condor_launch provides to the programs that it starts, in
 * addition to the standard keys.  There is no library to link.
 *
 * A slot is one piece of the job's allocation (an HTCondor node).  An island is
 * the slots of one host that can share memory; MPI sees it as one node. */
#ifndef PMIX_CONDOR_LAUNCH_H
#define PMIX_CONDOR_LAUNCH_H

/* uint32_t, for PMIX_RANK_WILDCARD: the number of slots in the job, including
 * those without a rank. */
#define PCL_KEY_SLOT_COUNT "pcl.slot.count"

/* The following keys describe where a rank runs.  PMIx_Query_info() returns
 * them for any rank of the job, named in a PMIX_PROCID qualifier; see
 * examples/where.c.  PMIx_Get() returns them for the ranks in PMIX_LOCAL_PEERS,
 * and returns PCL_KEY_SLOT for the ranks that --rank-keys selects.
 *
 * Never qualify a query by PMIX_RANK alone: that crashes OpenPMIx 4.2.2's
 * server. */

/* uint32_t: the number of the rank's slot. */
#define PCL_KEY_SLOT "pcl.slot"

/* char *: the name of the rank's host.  PMIX_HOSTNAME differs from it on a host
 * that has several islands. */
#define PCL_KEY_HOST "pcl.host"

/* char *: the CPUs that the rank is bound to, as in "0-3,8"; empty if the rank
 * is not bound. */
#define PCL_KEY_CPUS "pcl.cpus"

/* char *: the ids of the GPUs assigned to the rank, separated by commas. */
#define PCL_KEY_GPUS "pcl.gpus"

/* char *: the HCA ports nearest to the rank, as in "mlx5_1:1,mlx5_0:1", with
 * the preferred one first. */
#define PCL_KEY_NICS "pcl.nics"

/* Prefixes of process set names.  Each MPI_COMM_WORLD has a process set for
 * every program, slot and host that has one of its ranks.  The set's name is
 * the prefix followed by the program's number, the slot's number or the host's
 * name. */
#define PCL_PSET_APP "pcl://app/"
#define PCL_PSET_SLOT "pcl://slot/"
#define PCL_PSET_HOST "pcl://host/"

#endif
