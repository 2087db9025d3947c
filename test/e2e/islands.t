#!/bin/bash
# Islands: slots on one host that share memory and a PMIx server.  Namespaces
# isolate the slots here as a batch system would; test/pool/islands.t uses
# HTCondor itself.
# shellcheck source=test/lib/e2e.sh disable=SC2016
if [[ -z ${PCL_TEST_UNSHARED:-} ]] && unshare -rm true 2>/dev/null; then
    PCL_TEST_UNSHARED=1 exec unshare -r "$0" "$@"
fi
. "$(dirname "$0")/../lib/e2e.sh"

# start_private 'HOST...' ARGUMENT...: starts one slot for each host name, with
# a private /dev/shm and TMPDIR.
start_private() {
    local names i real=("${LAUNCHER[@]}")
    [[ -n ${PCL_TEST_UNSHARED:-} ]] || skip "no user namespaces"
    read -ra names <<<"$1"
    for i in "${!names[@]}"; do
        local LAUNCHER=(unshare -mu sh -ec 'hostname $0; mount -t tmpfs tmpfs /dev/shm
            mount -t tmpfs tmpfs "$TMPDIR"; exec "$@"' "${names[i]}" "${real[@]}")
        start_slot "$i" ${#names[@]} --per-slot 1 "${@:2}"
    done
}

# expect_node_sizes SIZE...: the ranks of mpi_check, in order, must have seen
# that many ranks on their nodes.
expect_node_sizes() {
    expect_equal "$(grep '^rank.* ok$' out.0 | sort | cut -d ' ' -f 10 | xargs)" "$*"
}

test_open_mpi_shares_memory_across_private_slots() {
    build_mpi openmpi mpi_check
    start_private 'a a a' -x OMPI_MCA_pml=ob1 -x OMPI_MCA_btl=^tcp,ofi,uct ./mpi_check
    finish 0
    expect_node_sizes 3 3 3
    # Open MPI 5.0.11 prints this error under mpirun too.
    expect_equal "$(sed '/OSC UCX component priority/,+1d' err.*)" ''
}

test_an_islands_ranks_need_not_be_consecutive() {
    build_mpi openmpi mpi_check
    start_private 'a b a b a' --rank-by slot ./mpi_check
    finish 0
    expect_node_sizes 3 2 3 2 3
    start_private 'a b a b a' --rank-by slot pmix_client modex 1000
    finish 0
    start_private 'a b a b a b' --rank-by slot pmix_client subsets
    finish 0
}

test_mpich_shares_memory_only_between_slots_with_the_same_dev_shm() {
    build_mpi mpich mpi_check
    start_private 'a a' ./mpi_check
    finish 0
    expect_node_sizes 1 1
    start_slots 2 ./mpi_check
    finish 0
    expect_node_sizes 2 2
}

# Starts four slots.  Slot 1 is the first on its host and so runs the island's
# PMIx server, but it is too small for a rank of two CPUs.
start_with_idle_server() {
    local i
    [[ -n ${PCL_TEST_UNSHARED:-} ]] || skip "no user namespaces"
    for i in 0 1 2 3; do
        local LAUNCHER=(unshare -u sh -ec 'hostname $0; exec "$@"' "h$((i > 0))" pmix_condor_launch)
        echo "Cpus = $((i == 1 ? 1 : 2))" >ad.$i
        _CONDOR_MACHINE_AD=$PWD/ad.$i start_slot $i 4 -c 2 "$@"
    done
}

test_the_server_slot_may_have_no_rank() {
    build_mpi openmpi mpi_check
    start_with_idle_server sh -c 'echo $PMIX_SERVER_URI4; exec ./mpi_check'
    finish 0
    expect_node_sizes 1 2 2
    expect_lines 2 '^pmix_condor_launch.1;' out.0
}

test_losing_a_server_slot_without_a_rank_ends_the_job() {
    build_mpi openmpi mpi_fault
    start_with_idle_server ./mpi_fault 0 hang
    await has_lines 3 ready out.0
    kill -KILL "${PIDS[1]}"
    finish 137 1
    finish 75
    expect_message 'slot 1 on h1 \(no rank\) was lost' err.0
}

is_zombie() {
    [[ $(ps -o state= -p "$1") == Z ]]
}

# The client slot is stopped with a SIGCHLD pending.  When it continues, it sees
# the rank's exit before the server's message that the rank has finalized.
test_a_client_slot_syncs_with_the_server_before_it_classifies_an_exit() {
    start_slots 2 sh -c 'echo $$ >rank.$PCL_RANK; until [ -e go ]; do sleep 0.02; done
        pmix_client fence; exit $((PCL_RANK * 5))'
    await test -s rank.1
    kill -STOP "${PIDS[1]}"
    kill -CHLD "${PIDS[1]}"
    touch go
    await is_zombie "$(<rank.1)"
    kill -CONT "${PIDS[1]}"
    finish 5
    expect_message "rank 1 .* exited with status 5 after MPI_Finalize" err.0
}

test_a_crash_behind_a_script_in_a_client_slot_is_detected() {
    build_mpi openmpi mpi_fault
    launch 1 --slots 2 -n 2 sh -c './mpi_fault 1 segv; sleep 1000'
    expect_message "the MPI program in the script of rank 1 .* crashed"
}

test_a_timeout_names_the_island_that_a_fence_waits_for() {
    start_private 'a a b b' --timeout "${PCL_TEST_SETTLE:-3}" pmix_client stall 3
    finish 124
    expect_timeout_message 'waited for one or more of ranks 2-3 \(slot 2 on b and others\)' err.0
}

test_separate_slots_forms_no_island_and_prints_no_warning() {
    build_mpi openmpi mpi_check
    start_slots 2 --separate-slots ./mpi_check
    finish 0
    expect_node_sizes 1 1
    expect_no_message err.0
}

test_slots_stay_separate_when_the_probe_does_not_apply_to_their_ranks() {
    build_mpi openmpi mpi_check
    start_private 'a a' -x OMPI_MCA_osc_sm_backing_directory=/dev/shm ./mpi_check
    finish 0
    expect_node_sizes 1 1
    expect_message 'on a: the job.s slots cannot share memory, since .*backing_directory' err.0
    start_private 'a a' unshare -r ./mpi_check
    finish 0
    expect_node_sizes 1 1
    expect_message 'cannot share memory, since their ranks run in containers' err.0
}

# Slot 0 has all capabilities in its user namespace and slot 1 has none, so slot
# 1 may not access slot 0's /proc entries.
test_slots_stay_separate_when_the_probe_fails() {
    local family
    [[ -n ${PCL_TEST_UNSHARED:-} ]] || skip "no user namespaces"
    for family in openmpi mpich; do
        # These ranks use TCP, over which MPICH before 4.2 can hang in MPI_Finalize.
        [[ $family != mpich ]] || pkg-config --atleast-version=4.2 mpich || continue
        build_mpi $family mpi_check
        start_slot 0 2 --per-slot 1 ./mpi_check
        LAUNCHER=(setpriv --bounding-set -all pmix_condor_launch)
        start_slot 1 2 ./mpi_check
        LAUNCHER=(pmix_condor_launch)
        finish 0
        expect_node_sizes 1 1
        expect_message "cannot share memory, since one slot cannot access another's /dev/shm" err.0
    done
}

test_an_island_over_the_descriptor_limit_suggests_separate_slots() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "sanitizers and valgrind need descriptors too"
    LAUNCHER=(prlimit --nofile=100 pmix_condor_launch)
    launch 125 --slots 8 --per-slot 8 true
    expect_message 'to serve the 64 ranks of this host; .*--separate-slots'
    launch 0 --slots 8 --per-slot 8 --separate-slots true
}

tap_main "$@"
