/* Keys that a program started by pmix_condor_launch can pass to PMIx_Get(),
 * besides the standard ones.  Nothing needs to be linked. */
#ifndef PMIX_CONDOR_LAUNCH_H
#define PMIX_CONDOR_LAUNCH_H

/* uint32_t, of any rank: the slot that it runs in. */
#define PCL_KEY_SLOT "pcl.slot"

/* uint32_t, of PMIX_RANK_WILDCARD: the job's slots, with a rank or not. */
#define PCL_KEY_SLOT_COUNT "pcl.slot.count"

#endif
