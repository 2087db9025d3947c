#include "env/inherited.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/topology.h"
#include "task/session_dir.h"

/* Variables with which another launcher identifies its processes.  They are
 * inherited through 'getenv = true' or a nested launch, and must be removed.
 * The entries are prefixes of NAME=VALUE. */
static const char *const inherited_identity[] = {
    "PMIX_BFROP_BUFFER_TYPE=",
    "PMIX_DSTORE_",
    "PMIX_GDS_MODULE=",
    "PMIX_HOSTNAME=",
    "PMIX_ID=",
    "PMIX_NAMESPACE=",
    "PMIX_PTL_MODULE=",
    "PMIX_RANK=",
    "PMIX_SECURITY_MODE=",
    "PMIX_SERVER_",
    "PMIX_SYSTEM_TMPDIR=",
    "PMIX_VERSION=",
    "PMI_FD=",
    "PMI_ID=",
    "PMI_JOBID=",
    "PMI_PORT=",
    "PMI_RANK=",
    "PMI_SIZE=",
    "PMI_SPAWNED=",
    "MPI_LOCALNRANKS=",
    "MPI_LOCALRANKID=",
    "OMPI_APP_CTX_NUM_PROCS=",
    "OMPI_COMM_WORLD_",
    "OMPI_FILE_LOCATION=",
    "OMPI_FIRST_RANKS=",
    "OMPI_NUM_APP_CTX=",
    "OMPI_PARENT_PORT=",
    "OMPI_UNIVERSE_SIZE=",
    "OMPI_MCA_ess=",
    "OMPI_MCA_ess_base_",
    "OMPI_MCA_orte_app_num=",
    "OMPI_MCA_orte_ess_",
    "OMPI_MCA_orte_hnp_uri=",
    "OMPI_MCA_orte_jobfam_session_dir=",
    "OMPI_MCA_orte_launch=",
    "OMPI_MCA_orte_local_daemon_uri=",
    "OMPI_MCA_orte_num_nodes=",
    "OMPI_MCA_orte_top_session_dir=",
    "PRTE_LAUNCHED=",
    "PCL_HOSTFILE=",
    "PCL_MPIRUN=",
    "PCL_OPT_RENDEZVOUS=",
    "PCL_OPT_SCRIPT=",
    "PCL_OPT_SLOT=",
    "PCL_OPT_SLOTS=",
};

bool inherited_is_identity(const char *assignment)
{
    for (size_t i = 0; i < COUNT_OF(inherited_identity); i++) {
        if (text_starts_with(assignment, inherited_identity[i]))
            return true;
    }
    /* If we kept an outer launcher's directory, slots that MPI sees as separate
     * nodes would collide in it. */
    return text_starts_with(assignment, "OMPI_MCA_") &&
           strstr(assignment, "_backing_directory=") &&
           strstr(assignment, "/" SESSION_DIR_PREFIX);
}

void inherited_clean_own(void)
{
    struct strv all = {0};

    strv_extend(&all, environ);
    for (size_t i = 0; i < all.count; i++) {
        if (inherited_is_identity(all.items[i])) {
            all.items[i][strcspn(all.items[i], "=")] = '\0';
            unsetenv(all.items[i]);
        }
    }
    strv_release(&all);
}

void inherited_for_world(const struct slot *slot, const struct plan *plan,
                         const struct strv *changes, struct strv *env)
{
    (void)slot;
    (void)plan;
    for (char **each = environ; *each; each++) {
        if (!topology_is_own_variable(*each))
            strv_append(env, *each);
    }
    for (size_t i = 0; i < changes->count; i++) {
        const char *change = changes->items[i];

        if (!strchr(change, '='))
            strv_unsetenv(env, change);
        else if (!inherited_is_identity(change))
            strv_putenv(env, change);
    }
}

void inherited_for_rank(const struct slot *slot, const struct plan *plan,
                        int rank, struct strv *env)
{
    if (slot->batch->set_rank_variables)
        slot->batch->set_rank_variables(
            env, &(struct batch_rank){rank, plan->rank_count,
                                      plan->ranks[rank].local_rank,
                                      plan_slot_of(plan, rank)->rank_count});
}
