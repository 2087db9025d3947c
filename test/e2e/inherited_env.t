#!/bin/bash
# Variables that other launchers and batch systems have left in the launcher's
# environment.  test/pool/slurm.t and test/pool/intel.t use the real Slurm.
# shellcheck source=test/lib/e2e.sh disable=SC2016,SC2191
. "$(dirname "$0")/../lib/e2e.sh"

# What srun, mpirun, Hydra and the others give to the processes that they start.
PROCESS=({PMI_{HOSTNAME,LOCAL_RANK},PMIX_KEEPALIVE_PIPE,I_MPI_PIN_INFO,MV2_COMM_WORLD_LOCAL_RANK}=stale
    {OMPI_MCA_{orte_{bound_at_launch,precondition_transports},pmix},OMPI_COMMAND}=stale
    {FLUX_TASK_LOCAL_ID,PALS_RANKID,JSM_NAMESPACE_RANK}=stale
    {TORCHELASTIC_USE_AGENT_STORE,RANK,LOCAL_RANK,MASTER_ADDR,PCL_CPUS}=stale)
JOB=(SLURM_{,STEP_,N}TASKS_PER_NODE=stale
    SLURM_{JOB_ID,JOB_NUM_NODES,NTASKS,PROCID,STEP_ID,STEP_NODELIST,CPUS_PER_TASK}=stale
    {PBS_{JOBID,NODEFILE},LSB_{JOBID,MCPU_HOSTS},PE_HOSTFILE,NSLOTS,FLUX_JOB_ID}=stale)
SETTINGS=({SLURM_{CONF,TMPDIR,ARRAY_TASK_ID},PBS_SERVER,LSF_ENVDIR,SGE_ROOT,FLUX_URI}=mine
    {PMI_DEBUG,I_MPI_PIN_DOMAIN,HYDRA_IFACE,OMPI_MCA_coll,PRTE_MCA_plm,SLINGSHOT_VNIS}=mine)

# inherit ASSIGNMENT...: gives the later launchers these variables.
inherit() {
    LAUNCHER=(env "$@" "${LAUNCHER[@]}")
}

# expect_values VALUE [ASSIGNMENT...]: the variables in "out" that have VALUE
# must be exactly these.
expect_values() {
    grep "=$1\$" out >found || :
    expect_sorted found "${@:2}"
}

test_simulated_and_htcondor_slots_drop_other_jobs_and_keep_settings() {
    inherit "${PROCESS[@]}" "${JOB[@]}" "${SETTINGS[@]}"
    launch 0 --slots 2 -n 1 env
    expect_values stale
    expect_values mine "${SETTINGS[@]}"
    echo 'Cpus = 1' >machine.ad
    _CONDOR_MACHINE_AD=machine.ad launch 0 env
    expect_values stale
    expect_values mine "${SETTINGS[@]}"
}

test_local_keeps_the_batch_job_that_it_runs_in() {
    inherit "${PROCESS[@]}" "${JOB[@]}"
    launch 0 --local -n 1 env
    expect_values stale "${JOB[@]}"
    expect_lines 1 '^I_MPI_NODEMAP_ALGORITHM=pmi_process_mapping$' out
    I_MPI_NODEMAP_ALGORITHM=mine launch 0 --local -n 1 env
    expect_values mine I_MPI_NODEMAP_ALGORITHM=mine
}

test_intel_mpi_loses_slurms_pmi_library_but_keeps_pmix() {
    I_MPI_PMI_LIBRARY=/usr/lib64/libpmi2.so.0 I_MPI_PMI=pmi2 launch 0 -n 1 env
    expect_lines 0 ^I_MPI_PMI out
    I_MPI_PMI_LIBRARY=/usr/lib64/libpmix.so I_MPI_PMI=pmix launch 0 -n 1 env
    expect_lines 2 ^I_MPI_PMI out
}

test_common_names_are_the_users_unless_their_launcher_has_left_its_own() {
    local own=({{,GROUP_}RANK,MASTER_ADDR,JOB_ID,NSLOTS,NCPUS,SLURM_{PROCID,NTASKS,CPUS_PER_TASK},OMPI_MCA_pmix}=mine)
    inherit "${own[@]}" OMPI_MCA_ess=pmi
    launch 0 --slots 2 -n 1 env
    expect_values mine "${own[@]}"
}

test_x_and_a_script_can_set_what_is_not_inherited() {
    inherit "${PROCESS[@]}" "${JOB[@]}"
    launch 0 --slots 2 -n 1 -x SLURM_JOB_ID -x RANK -x PBS_JOBID=mine env
    expect_values stale {SLURM_JOB_ID,RANK}=stale
    expect_values mine PBS_JOBID=mine
    printf '%s\n' '#!/bin/sh' 'env; SLURM_NTASKS=stale MASTER_ADDR=mine mpirun -n 1 env' >job
    launch 0 --slots 2 --script job
    expect_values stale SLURM_NTASKS=stale
    expect_values mine MASTER_ADDR=mine
}

test_v_names_the_batch_variables_that_are_removed() {
    SLURM_JOB_ID=7 PBS_JOBID=8 launch 0 --slots 2 -n 1 -v -x PBS_JOBID true
    expect_lines 1 'slot 0 removes SLURM_JOB_ID: ' err
}

test_torch_does_not_use_the_address_of_an_outer_torchrun() {
    inherit "${PROCESS[@]}"
    launch 0 --slots 2 -n 1 --torch printenv MASTER_ADDR
    expect_sorted out 127.0.0.1
}

test_a_script_that_a_rank_has_submitted_can_start_steps() {
    printf '%s\n' '#!/bin/sh' 'mpirun -n 2 printenv PCL_RANK' >job
    PCL_RANK=5 PCL_HOSTFILE=/absent launch 0 --slots 2 --script job
    expect_sorted out 0 1
}

tap_main "$@"
