#!/bin/bash
# MPI's dynamic features, with real MPI libraries: several programs in one
# world, published names, sessions, connect and accept, spawn, and --keep-going.
# test/compat shows that the same programs pass under mpirun and Hydra.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# run_scenario STATUS RANKS SCENARIO...: runs a scenario of mpi_dynamic in three
# slots, first as three nodes and then as one island.
run_scenario() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        launch "$1" --slots 3 -n "$2" $layout "${OPTIONS[@]}" ./mpi_dynamic "${@:3}"
        ! grep -qx "$3 absent" out || skip "this MPI does not support $3"
        expect_lines 1 "^$3 ok$" out
        (($1 != 0)) || expect_no_message err
    done
}

# use_condor_slot CPUS: imitates the slot of a vanilla-universe job with that
# many CPUs.
use_condor_slot() {
    echo "Cpus = $1" >machine.ad
    export _CONDOR_MACHINE_AD=$PWD/machine.ad
}

test_programs_separated_by_colons_form_one_world() {
    local family
    for family in openmpi mpich; do
        build_mpi $family mpi_dynamic
        launch 0 --slots 2 --separate-slots -n 1 ./mpi_dynamic apps 0 : -n 2 ./mpi_dynamic apps 1 : \
            -n 1 ./mpi_dynamic apps 2
        expect_sorted out 'apps ok'
    done
}

test_each_program_has_its_own_count_variables_and_directory() {
    local show='echo $PCL_RANK $0 $ALL ${OWN:--} ${PWD##*/}'
    mkdir there
    use_condor_slot 5
    launch 0 -x ALL=all -n 2 sh -c "$show" first : -x OWN=own --wdir there sh -c "$show" second
    expect_sorted out {0,1}' first all - work' {2..4}' second all own there'
}

test_colons_are_checked_before_anything_starts() {
    launch 125 touch ran :
    expect_message "':' needs a program on each side"
    launch 125 touch ran : --label true
    expect_message '--label is for the whole job'
    launch 127 -n 1 touch ran : -n 1 ./absent
    expect_message absent
    use_condor_slot 2
    launch 125 -n 2 touch ran : true
    expect_message 'leave none for a program without -n'
    start_slot 0 2 touch ran
    start_slot 1 2 touch ran : true
    finish 125
    expect_message 'slot 1 .* was given 2 programs, but slot 0 was given 1' err.0
    [[ ! -e ran ]]
}

test_names_can_be_published_and_the_universe_size_is_the_cpu_count() {
    local family
    for family in openmpi mpich; do
        build_mpi $family mpi_dynamic
        run_scenario 0 3 names
        (use_condor_slot 7 && launch 0 -n 2 ./mpi_dynamic universe 7)
    done
}

test_open_mpi_sessions_create_communicators_from_groups() {
    build_mpi openmpi mpi_dynamic
    ! open_mpi_has coll:ftagree || pkg-config --atleast-version=5 pmix ||
        skip "Open MPI 5's groups need a launcher with OpenPMIx 5"
    run_scenario 0 5 sessions
}

test_mpich_sessions_work_with_one_rank() {
    build_mpi mpich mpi_dynamic
    launch 0 --slots 2 -n 1 ./mpi_dynamic sessions
    expect_lines 1 '^sessions ok$' out
}

test_two_halves_of_a_world_connect_and_accept() {
    build_mpi openmpi mpi_dynamic
    run_scenario 0 4 connect
}

test_spawn_multiple_and_nested_spawns_work() {
    build_mpi openmpi mpi_dynamic
    need_direct_modex
    run_scenario 0 2 multiple
    expect_lines 3 '^child [012] of 3 ' out
    launch 0 --slots 2 -n 1 --label ./mpi_dynamic spawn-one nested
    expect_lines 1 '^\[2\.0\] child 0 of 1 ' out
}

# Each launcher has its own copy of the files, as in HTCondor's sandboxes.
test_a_spawned_rank_gets_paths_in_its_own_sandbox() {
    local i
    build_mpi openmpi mpi_dynamic
    for i in 0 1; do
        mkdir -p sandbox$i/inner
        cp mpi_dynamic sandbox$i
        use_condor_slot 1
        (cd sandbox$i && exec env PCL_TEST_MARK="$CASE" "${LAUNCHER[@]}" --slot $i/2 --rendezvous ../rendezvous \
            -n 1 ./mpi_dynamic spawn 1 1 wdir "$PWD/inner" host "$HOST") >out.$i 2>err.$i &
        PIDS[i]=$!
    done
    finish 0
    expect_lines 1 "^child 0 of 1 on $HOST in $PWD/sandbox1/inner$" out.0
}

test_a_spawned_rank_is_not_bound_to_its_parents_cpus() {
    (($(nproc) > 1)) || skip "one CPU"
    build_mpi openmpi mpi_dynamic
    printf '%s\n' '#!/bin/sh' 'grep Cpus_allowed_list /proc/self/status' 'exec ./mpi_dynamic "$@"' >show_cpus
    chmod +x show_cpus
    launch 0 -n 1 -c 1 --bind-to core ./show_cpus spawn-one child ./show_cpus
    expect_lines 2 Cpus_allowed_list <(sort -u out)
}

test_consecutive_spawns_reuse_the_freed_cpus() {
    build_mpi openmpi mpi_dynamic
    use_condor_slot 3
    launch 0 -n 1 ./mpi_dynamic spawn 5 2
    expect_lines 10 '^child' out
    expect_no_message err
}

# expect_spawn_failure MESSAGE PROGRAM COUNT [KEY VALUE]...: the spawn must fail
# with that message.  The exit status is not checked, because Open MPI ends the
# job when a spawn fails, whatever the error handler.
expect_spawn_failure() {
    launcher -n 1 ./mpi_dynamic refused "${@:2}" >out 2>err || :
    expect_lines 1 "^pmix_condor_launch: rank 0 \(slot 0 on .*\) could not spawn: .*$1" err
    expect_lines 0 child out
}

test_an_impossible_spawn_is_explained() {
    build_mpi openmpi mpi_dynamic
    use_condor_slot 3
    expect_spawn_failure 'unused CPUs for 2 of the 3 ranks.*--oversubscribe' ./mpi_dynamic 3
    expect_spawn_failure 'absent' ./absent 1
    expect_spawn_failure "no slot on the host 'elsewhere'" ./mpi_dynamic 1 host elsewhere
    expect_spawn_failure 'needs a directory' ./mpi_dynamic 1 wdir /absent
    launch 0 -n 1 --oversubscribe ./mpi_dynamic spawn 1 3
}

test_a_spawn_that_fails_in_the_server_slot_does_not_wait_for_client_slots() {
    build_mpi openmpi mpi_dynamic
    ulimit -n 150
    launcher --slots 6 -n 1 ./mpi_dynamic refused ./mpi_dynamic 90 host localhost >out 2>err || :
    expect_lines 1 'could not spawn: .*too few file descriptors' err
}

test_a_failed_spawned_rank_ends_the_job() {
    build_mpi openmpi mpi_dynamic
    launch 139 --slots 2 -n 1 ./mpi_dynamic spawn-one crash
    expect_message 'rank 0 of spawned world 1 \(slot . on .*\) was killed by SIGSEGV'
    launch 1 --slots 2 -n 1 ./mpi_dynamic spawn-one child true
    expect_message 'rank 0 of spawned world 1 .* exited 0 without calling MPI_Init'
}

test_keep_going_lets_the_others_finish_and_returns_the_first_failure() {
    launch 7 --slots 3 -n 3 --keep-going bash -c '((PCL_RANK != 1)) || exit 7
        until grep -q "job continues" err; do sleep 0.02; done; echo "$PCL_RANK"; exit $((PCL_RANK * 4))'
    expect_sorted out 0 2
    expect_lines 1 'rank 1 .* exited with status 7; the job continues$' err
    expect_lines 1 'rank 2 .* exited with status 8; the job continues$' err
}

test_keep_going_ends_the_job_if_a_rank_fails_before_mpi_init() {
    build_mpi openmpi mpi_dynamic
    launch 7 --slots 2 -n 3 --keep-going ./mpi_dynamic apps 0 : -n 1 sh -c 'exit 7'
    expect_lines 1 'status 7 before MPI_Init.*; ending the job$' err
}

test_keep_going_ends_the_job_if_a_child_fails_during_the_spawn() {
    build_mpi openmpi mpi_dynamic
    printf '%s\n' '#!/bin/bash' 'echo "cmd=init pmi_version=1" >&"$PMI_FD"; read -r <&"$PMI_FD"; exit 7' >child
    chmod +x child
    launch 7 -n 1 --keep-going ./mpi_dynamic spawn-one child ./child
    expect_message 'spawned world 1 .* status 7; ending the job'
}

test_keep_going_counts_a_failure_after_finalize() {
    launch 3 -n 2 --keep-going bash -c 'pmix_client barrier; ((PCL_RANK)) || exit 3
        until grep -q "job continues" err; do sleep 0.02; done; exit 4'
    expect_lines 2 'after MPI_Finalize; the job continues$' err
}

test_surviving_ranks_can_shrink_their_communicator() {
    build_mpi openmpi mpi_dynamic
    open_mpi_has coll:ftagree || skip "this Open MPI has no ULFM"
    local OPTIONS=(--keep-going)
    run_scenario 137 4 shrink
}

# Open MPI 4.1.4's memory hooks crash this program under oshrun too, so they are
# disabled.
test_an_openshmem_program_runs() {
    command -v oshcc >/dev/null || skip "no oshcc"
    oshcc -o ring "$TEST_DIR/programs/shmem_ring.c"
    launch 0 --slots 2 -n 3 -x OMPI_MCA_memory=^patcher ./ring
    expect_sorted out 'shmem ok'
}

# With Open MPI's netlink component, a parent and its child cannot reach each
# other on a host that has IPv6.
test_netlink_is_disabled_on_ipv6_hosts_even_behind_a_script() {
    local host='PATH=$PATH:/usr/sbin; ip link set lo up; ip link add eth0 type veth peer name far
        ip link set eth0 up; ip link set far up
        ip address add 192.0.2.2/24 dev eth0; ip address add fd00::2/64 dev eth0 nodad'
    unshare -r --net sh -ec "$host" || skip "no namespace with IPv6"
    local LAUNCHER=(unshare -r --net sh -ec "$host; exec \"\$@\"" - "${LAUNCHER[@]}")
    launch 0 -n 1 sh -c 'printenv OMPI_MCA_reachable'
    expect_sorted out '^netlink'
}

test_mpi4py_futures_can_spawn_workers() {
    /usr/bin/python3 -c 'import mpi4py' || skip "no mpi4py"
    launch 0 --slots 2 -n 1 /usr/bin/python3 "$TEST_DIR/programs/futures.py"
    expect_sorted out 'futures ok'
}

tap_main "$@"
