#include "env/foreign.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "task/session_dir.h"

/* The variables of one launcher or batch system.  Each list has shell patterns,
 * separated by spaces.  One with an equals sign matches NAME=VALUE, and any
 * other matches the name. */
struct family {
    enum foreign_kind kind;
    const char *certain; /* only the system sets these */
    /* Users set these too, so they are foreign only beside a certain one. */
    const char *doubtful;
};

static const struct family families[] = {
    /* A PMIx server. */
    {FOREIGN_PROCESS,
     "PMIX_BFROP_BUFFER_TYPE PMIX_DSTORE_* PMIX_GDS_MODULE PMIX_HOSTNAME "
     "PMIX_ID PMIX_KEEPALIVE_PIPE PMIX_LAUNCHER_* PMIX_NAMESPACE "
     "PMIX_PTL_MODULE PMIX_RANK PMIX_SECURITY_MODE PMIX_SERVER_* "
     "PMIX_SYSTEM_TMPDIR PMIX_VERSION SLURM_PMIX_ABORT_AGENT_PORT "
     "SLURM_PMIX_MAPPING_SERV SLURM_PMIXP_*",
     ""},
    /* A PMI server, such as Hydra's, Slurm's or Cray's. */
    {FOREIGN_PROCESS,
     "PMI_CONTROL_* PMI_FD PMI_HOSTNAME PMI_ID PMI_JOBID PMI_KVSNAME "
     "PMI_LOCAL_RANK PMI_LOCAL_SIZE PMI_PORT PMI_RANK PMI_SHARED_SECRET "
     "PMI_SIZE PMI_SPAWNED PMI_TOTALVIEW PMI_UNIVERSE_SIZE MPI_LOCALNRANKS "
     "MPI_LOCALRANKID HYDI_CONTROL_FD HYDRA_USER_PROVIDED_BINDING",
     ""},
    /* Intel MPI's Hydra. */
    {FOREIGN_PROCESS,
     "HYDRA_BSTRAP_* I_MPI_HYDRA_UUID I_MPI_INFO_* I_MPI_MPIRUN "
     "I_MPI_PIN_INFO I_MPI_PIN_MAPPING",
     "I_MPI_RETURN_WIN_MEM_NUMA"},
    /* Sites name Slurm's PMI libraries for srun's sake.  They cannot talk to
     * our server, and Intel's own mpirun ignores them too. */
    {FOREIGN_PROCESS,
     "I_MPI_PMI_LIBRARY=*libpmi.so* I_MPI_PMI_LIBRARY=*libpmi2.so*",
     "I_MPI_PMI"},
    /* MVAPICH's mpirun_rsh. */
    {FOREIGN_PROCESS,
     "MPIRUN_NPROCS MPIRUN_RANK MPIRUN_RSH_LAUNCH MPISPAWN_* MV2_COMM_WORLD_* "
     "MV2_NODE_ID MV2_NUM_NODES_IN_JOB MVP_COMM_WORLD_*",
     ""},
    /* Open MPI's mpirun, with ORTE or PRRTE. */
    {FOREIGN_PROCESS,
     "OMPI_APP_CTX_NUM_PROCS OMPI_ARGV OMPI_COMMAND OMPI_COMM_WORLD_* "
     "OMPI_FILE_LOCATION OMPI_FIRST_RANKS OMPI_NUM_APP_CTX OMPI_PARENT_PORT "
     "OMPI_UNIVERSE_SIZE OMPI_WORLD_* OMPI_MCA_ess_base_* "
     "OMPI_MCA_initial_wdir OMPI_MCA_num_procs OMPI_MCA_orte_app_num "
     "OMPI_MCA_orte_bound_at_launch OMPI_MCA_orte_ess_* "
     "OMPI_MCA_orte_externally_bound OMPI_MCA_orte_hnp_uri "
     "OMPI_MCA_orte_jobfam_session_dir OMPI_MCA_orte_launch "
     "OMPI_MCA_orte_local_daemon_uri OMPI_MCA_orte_num_nodes "
     "OMPI_MCA_orte_top_session_dir PRTE_LAUNCHED",
     "OMPI_MCA_mpi_oversubscribe OMPI_MCA_orte_precondition_transports "
     "OMPI_MCA_orte_tmpdir_base OMPI_MCA_pmix"},
    /* Some sites set this too, but only our own server can be used. */
    {FOREIGN_PROCESS, "OMPI_MCA_ess", ""},
    /* Flux's shell, PALS and ALPS, and jsrun. */
    {FOREIGN_PROCESS,
     "FLUX_PMI_LIBRARY_PATH FLUX_TASK_* FLUX_JOB_NNODES FLUX_JOB_SIZE "
     "ALPS_APP_* PALS_APID PALS_APINFO PALS_LOCAL_RANKID PALS_LOCAL_SIZE "
     "PALS_NODEID PALS_RANKID PALS_SPOOL_DIR JSM_JSRUN_* JSM_NAMESPACE_*",
     ""},
    /* torchrun. */
    {FOREIGN_PROCESS,
     "TORCHELASTIC_RESTART_COUNT TORCHELASTIC_RUN_ID "
     "TORCHELASTIC_USE_AGENT_STORE",
     "GROUP_RANK GROUP_WORLD_SIZE ROLE_RANK ROLE_WORLD_SIZE "
     "LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT NODE_RANK RANK "
     "ROLE_NAME WORLD_SIZE PET_MASTER_* PET_NNODES PET_NODE_RANK "
     "TORCHELASTIC_ERROR_FILE TORCHELASTIC_MAX_RESTARTS"},
    /* This launcher.  If we kept an outer launcher's backing directory, slots
     * that MPI sees as separate nodes would collide in it. */
    {FOREIGN_PROCESS,
     "PCL_HOSTFILE PCL_MPIRUN PCL_OPT_RENDEZVOUS PCL_OPT_SCRIPT PCL_OPT_SLOT "
     "PCL_OPT_SLOTS OMPI_MCA_*_backing_directory=*/" SESSION_DIR_PREFIX "*",
     ""},

    /* Slurm, which also tells the MPIs' own launchers to use srun. */
    {FOREIGN_JOB,
     "SLURM_CPU_BIND_* SLURM_GTIDS SLURM_JOBID SLURM_JOB_ID "
     "SLURM_JOB_CPUS_PER_NODE* SLURM_JOB_NODELIST* SLURM_LAUNCH_NODE_IPADDR "
     "SLURM_NODELIST* SLURM_PTY_* "
     "SLURM_SRUN_COMM_* SLURM_STEPID SLURM_STEP_* SLURM_TASKS_PER_NODE* "
     "SLURM_TASK_PID SLURM_TOPOLOGY_* SLURMD_NODENAME",
     "SLURM_CPUS_* SLURM_CPU_BIND SLURM_DISTRIBUTION SLURM_DIST_PLANESIZE "
     "SLURM_GPUS* SLURM_GPU_BIND SLURM_HET_SIZE SLURM_JOB_* SLURM_MEM_* "
     "SLURM_LOCALID SLURM_NODEID SLURM_PROCID "
     "SLURM_MPI_TYPE SLURM_NNODES* SLURM_NPROCS* SLURM_NTASKS* "
     "SLURM_THREADS_PER_CORE SLURM_TRES_* *HYDRA_BOOTSTRAP=slurm "
     "*=--external-launcher"},
    /* PBS and Torque. */
    {FOREIGN_JOB,
     "PBS_ENVIRONMENT PBS_GPUFILE PBS_JOBCOOKIE PBS_JOBID PBS_MOMPORT "
     "PBS_NODEFILE PBS_NODENUM PBS_TASKNUM PBS_VNODENUM",
     "PBS_NP PBS_NUM_NODES PBS_NUM_PPN"},
    /* LSF. */
    {FOREIGN_JOB,
     "LSB_AFFINITY_HOSTFILE LSB_BIND_* LSB_DJOB_* LSB_HOSTS LSB_JOBID "
     "LSB_MCPU_HOSTS LSB_RANK_HOSTFILE LSF_PM_* CSM_ALLOCATION_ID",
     "LSB_MAX_NUM_PROCESSORS"},
    /* Grid Engine. */
    {FOREIGN_JOB, "PE_HOSTFILE SGE_BINDING SGE_JOB_SPOOL_DIR",
     "NHOSTS NQUEUES NSLOTS PE"},
    /* Flux, Cobalt and LoadLeveler. */
    {FOREIGN_JOB,
     "FLUX_JOB_ID FLUX_JOB_ID_PATH FLUX_KVS_NAMESPACE COBALT_JOBID "
     "COBALT_NODEFILE LOADL_HOSTFILE",
     ""},
};

/* Every launch tries each pattern on each variable, so most pairs are told
 * apart by their first characters. */
static bool pattern_matches(const char *pattern, const char *assignment)
{
    if (pattern[0] != '*' && pattern[0] != assignment[0])
        return false;
    char *text = xstrndup(assignment,
                          strcspn(assignment, strchr(pattern, '=') ? "" : "="));
    bool matches = fnmatch(pattern, text, 0) == 0;
    free(text);
    return matches;
}

static bool patterns_match(const struct strv *patterns, const char *assignment)
{
    for (size_t i = 0; i < patterns->count; i++) {
        if (pattern_matches(patterns->items[i], assignment))
            return true;
    }
    return false;
}

/* Append to NAMES the variables of ENV that match LIST, and return whether
 * there are any. */
static bool list_find(const char *list, char *const *env, struct strv *names)
{
    struct strv patterns = {0};
    size_t count = names->count;

    strv_split(&patterns, list, " ");
    for (; *env; env++) {
        if (patterns_match(&patterns, *env)) {
            strv_append(names, *env);
            names->items[names->count - 1][strcspn(*env, "=")] = '\0';
        }
    }
    strv_release(&patterns);
    return names->count > count;
}

void foreign_list(char *const *env, enum foreign_kind kind, struct strv *names)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const struct family *family = &families[i];

        if (family->kind == kind && list_find(family->certain, env, names))
            list_find(family->doubtful, env, names);
    }
}

bool foreign_is_certain(const char *assignment, enum foreign_kind kind)
{
    struct strv env = {0};
    struct strv names = {0};

    strv_append(&env, assignment);
    foreign_list(env.items, kind, &names);
    bool is_certain = names.count > 0;
    strv_release(&names);
    strv_release(&env);
    return is_certain;
}
