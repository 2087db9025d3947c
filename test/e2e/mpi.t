#!/bin/bash
# Programs built with the system's Open MPI and MPICH: each transport, and the
# warning about ranks that run as singletons.
# shellcheck source=test/lib/e2e.sh
. "$(dirname "$0")/../lib/e2e.sh"

test_open_mpi_runs_with_no_settings() {
    build_mpi openmpi mpi_check
    check_mpi ./mpi_check
    check_island ./mpi_check
    launch 0 -n 2 ./mpi_check
    expect_lines 2 'of 2 app 0 slot 0 node-size 2 ok' out
}

# The shell reports its slack and policy, and its argument shows the command's MPI.
test_only_oversubscribed_open_mpi_ranks_get_timer_slack_and_the_batch_policy() {
    # shellcheck disable=SC2016
    local cpus own report=(sh -c 'echo $(cat /proc/self/timerslack_ns; cut -d " " -f 41 /proc/self/stat)')
    cpus=$(getconf _NPROCESSORS_ONLN) own=$("${report[@]}")
    ((cpus <= 16)) || skip "too many CPUs"
    [[ $own == '50000 0' ]] || skip "this shell's slack or policy is not the default"
    build_mpi openmpi mpi_check
    launch 0 -n $((3 * cpus)) "${report[@]}" ./mpi_check
    expect_equal "$(sort -u out)" '150000 3'
    launch 0 -n "$cpus" "${report[@]}" ./mpi_check
    expect_equal "$(sort -u out)" "$own"
    launch 0 -n $((3 * cpus)) "${report[@]}"
    expect_equal "$(sort -u out)" "$own"
    # The user's choices stay: a policy from a wrapper, and the launcher's own slack.
    echo 49999 >/proc/$BASHPID/timerslack_ns
    launch 0 -n $((3 * cpus)) chrt -o 0 "${report[@]}" ./mpi_check
    expect_equal "$(sort -u out)" '49999 0'
}

test_open_mpi_runs_over_tcp() {
    build_mpi openmpi mpi_check
    check_open_mpi_tcp ./mpi_check
}

test_open_mpi_runs_over_ucx() {
    build_mpi openmpi mpi_check
    check_open_mpi_ucx ./mpi_check
}

test_open_mpi_runs_over_ofi() {
    build_mpi openmpi mpi_check
    open_mpi_has mtl:ofi || skip "this Open MPI has no libfabric"
    check_open_mpi_ofi ./mpi_check
}

test_open_mpi_runs_with_direct_modex() {
    build_mpi openmpi mpi_check
    need_direct_modex
    check_mpi ./mpi_check -x OMPI_MCA_pmix_base_async_modex=1 \
        -x OMPI_MCA_pmix_base_collect_data=0 -x OMPI_MCA_mpi_add_procs_cutoff=0
}

test_open_mpi_runs_with_slurm_variables_set() {
    build_mpi openmpi mpi_check
    check_mpi ./mpi_check -x=SLURM_{JOBID=1,JOB_ID=1,STEP_ID=0,NODELIST=x}
}

test_mpich_runs_with_no_settings() {
    build_mpi mpich mpi_check
    check_mpi ./mpi_check
    check_island ./mpi_check
}

test_a_script_may_run_two_open_mpi_programs() {
    build_mpi openmpi mpi_check
    launch 0 --slots 2 -n 2 sh -c './mpi_check && ./mpi_check'
    expect_lines 4 'of 2 .* ok' out
}

test_singletons_get_a_warning() {
    build_mpi mpich mpi_check
    launch 0 --slots 2 -n 2 env -i "PCL_TEST_MARK=$CASE" ./mpi_check
    expect_lines 2 'rank 0 of 1' out
    expect_message "rank [01] .* may be a singleton"
}

test_singletons_behind_a_script_get_a_warning() {
    build_mpi mpich mpi_fault
    start_slots 2 sh -c "env -i PCL_TEST_MARK=$CASE ./mpi_fault 0 hang; :"
    await grep -q 'may be a singleton' err.0
    kill "${PIDS[0]}"
    finish 143
}

test_open_mpi_needs_no_keys_of_other_islands() {
    build_mpi openmpi mpi_check
    check_mpi ./mpi_check --rank-keys island
}

tap_main "$@"
