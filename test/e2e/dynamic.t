#!/bin/bash
# Several programs, names, connecting, spawning and surviving, with real MPIs.
# test/compat shows that the same programs pass under mpirun and Hydra.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# play STATUS RANKS SCENARIO...: as three nodes, and as one island
play() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        launch "$1" --slots 3 -n "$2" $layout "${OPTIONS[@]}" ./mpi_dynamic "${@:3}"
        ! grep -qx "$3 absent" out || skip "this MPI lacks it"
        expect_lines 1 "^$3 ok$" out
        (($1 != 0)) || expect_no_message err
    done
}

# grant CPUS: as a vanilla job has them
grant() {
    echo "Cpus = $1" >machine.ad
    export _CONDOR_MACHINE_AD=$PWD/machine.ad
}

test_programs_between_colons_are_one_world() {
    local family
    for family in openmpi mpich; do
        build_mpi $family mpi_dynamic
        launch 0 --slots 2 --separate-slots -n 1 ./mpi_dynamic apps 0 : -n 2 ./mpi_dynamic apps 1 : \
            -n 1 ./mpi_dynamic apps 2
        expect_sorted out 'apps ok'
    done
}

test_each_program_has_its_own_count_variables_and_directory() {
    local say='echo $PCL_RANK $0 $ALL ${OWN:--} ${PWD##*/}'
    mkdir there
    grant 5
    launch 0 -x ALL=all -n 2 sh -c "$say" first : -x OWN=own --wdir there sh -c "$say" second
    expect_sorted out {0,1}' first all - work' {2..4}' second all own there'
}

test_colons_are_checked_before_anything_starts() {
    launch 125 touch ran :
    expect_message "':' needs a program on each side"
    launch 125 touch ran : --label true
    expect_message '--label is for the whole job'
    launch 127 -n 1 touch ran : -n 1 ./absent
    expect_message absent
    grant 2
    launch 125 -n 2 touch ran : true
    expect_message 'leave none for a program without -n'
    start_slot 0 2 touch ran
    start_slot 1 2 touch ran : true
    finish 125
    expect_message 'slot 1 .* was given 2 programs, and slot 0 1' err.0
    [[ ! -e ran ]]
}

test_the_universe_is_the_allocation_and_names_are_served() {
    local family
    for family in openmpi mpich; do
        build_mpi $family mpi_dynamic
        play 0 3 names
        (grant 7 && launch 0 -n 2 ./mpi_dynamic universe 7)
    done
}

test_sessions_form_groups() {
    build_mpi openmpi mpi_dynamic
    play 0 5 sessions
}

test_sessions_under_mpich() {
    build_mpi mpich mpi_dynamic
    launch 0 --slots 2 -n 1 ./mpi_dynamic sessions
    expect_lines 1 '^sessions ok$' out
}

test_halves_of_a_world_connect() {
    build_mpi openmpi mpi_dynamic
    play 0 4 connect
}

test_worlds_are_spawned_with_several_programs_and_spawn_again() {
    build_mpi openmpi mpi_dynamic
    play 0 2 multiple
    expect_lines 3 '^child [012] of 3 ' out
    launch 0 --slots 2 -n 1 --label ./mpi_dynamic beget heir
    expect_lines 1 '^\[2\.0\] child 0 of 1 ' out
}

# Each launcher has its own copy of the files, as in HTCondor's sandboxes.
test_a_child_gets_its_own_slots_paths() {
    local i
    build_mpi openmpi mpi_dynamic
    for i in 0 1; do
        mkdir -p box$i/inner
        cp mpi_dynamic box$i
        grant 1
        (cd box$i && exec env PCL_TEST_MARK="$CASE" "${LAUNCHER[@]}" --slot $i/2 --rendezvous ../meet \
            -n 1 ./mpi_dynamic spawn 1 1 wdir "$PWD/inner" host "$HOST") >out.$i 2>err.$i &
        PIDS[i]=$!
    done
    finish 0
    expect_lines 1 "^child 0 of 1 on $HOST in $PWD/box1/inner$" out.0
}

test_a_child_is_pinned_off_its_parents_cpus() {
    (($(nproc) > 1)) || skip "one CPU"
    build_mpi openmpi mpi_dynamic
    printf '%s\n' '#!/bin/sh' 'grep Cpus_allowed_list /proc/self/status' 'exec ./mpi_dynamic "$@"' >placed
    chmod +x placed
    launch 0 -n 1 -c 1 --bind-to core ./placed beget child ./placed
    expect_lines 2 Cpus_allowed_list <(sort -u out)
}

test_spawning_in_a_row_reuses_the_room() {
    build_mpi openmpi mpi_dynamic
    grant 3
    launch 0 -n 1 ./mpi_dynamic spawn 5 2
    expect_lines 10 '^child' out
    expect_no_message err
}

# Open MPI ends its job when a spawn fails, whatever the error handler.
refused() {
    launcher -n 1 ./mpi_dynamic refused "${@:2}" >out 2>err || :
    expect_lines 1 "^pmix_condor_launch: rank 0 \(slot 0 on .*\) could not spawn: .*$1" err
    expect_lines 0 child out
}

test_a_spawn_that_cannot_be_is_explained() {
    build_mpi openmpi mpi_dynamic
    grant 3
    refused 'unused CPUs for 2 of the 3 ranks.*--oversubscribe' ./mpi_dynamic 3
    refused 'absent' ./absent 1
    refused "no slot on the host 'elsewhere'" ./mpi_dynamic 1 host elsewhere
    refused 'needs a directory' ./mpi_dynamic 1 wdir /absent
    launch 0 -n 1 --oversubscribe ./mpi_dynamic spawn 1 3
}

test_a_spawn_that_fails_at_the_server_does_not_wait_for_its_guests() {
    build_mpi openmpi mpi_dynamic
    ulimit -n 150
    launcher --slots 6 -n 1 ./mpi_dynamic refused ./mpi_dynamic 90 host localhost >out 2>err || :
    expect_lines 1 'could not spawn: .*too few file descriptors' err
}

test_a_child_that_fails_ends_the_job() {
    build_mpi openmpi mpi_dynamic
    launch 139 --slots 2 -n 1 ./mpi_dynamic beget crash
    expect_message 'rank 0 of spawned world 1 \(slot . on .*\) was killed by SIGSEGV'
    launch 1 --slots 2 -n 1 ./mpi_dynamic beget child true
    expect_message 'rank 0 of spawned world 1 .* exited 0 without calling MPI_Init'
}

test_keep_going_gives_the_first_failure_and_lets_the_others_finish() {
    launch 7 --slots 3 -n 3 --keep-going bash -c '((PCL_RANK != 1)) || exit 7
        until grep -q "goes on" err; do sleep 0.02; done; echo "$PCL_RANK"; exit $((PCL_RANK * 4))'
    expect_sorted out 0 2
    expect_lines 1 'rank 1 .* exited with status 7; the job goes on$' err
    expect_lines 1 'rank 2 .* exited with status 8; the job goes on$' err
}

test_keep_going_does_not_wait_in_mpi_init_for_the_dead() {
    build_mpi openmpi mpi_dynamic
    launch 7 --slots 2 -n 3 --keep-going ./mpi_dynamic apps 0 : -n 1 sh -c 'exit 7'
    expect_lines 1 'status 7 before MPI_Init.*; ending the job$' err
}

test_keep_going_does_not_leave_a_parent_in_spawn() {
    build_mpi openmpi mpi_dynamic
    printf '%s\n' '#!/bin/bash' 'echo "cmd=init pmi_version=1" >&"$PMI_FD"; read -r <&"$PMI_FD"; exit 7' >child
    chmod +x child
    launch 7 -n 1 --keep-going ./mpi_dynamic beget child ./child
    expect_message 'spawned world 1 .* status 7; ending the job'
}

test_keep_going_counts_a_failure_after_finalize() {
    launch 3 -n 2 --keep-going bash -c 'pmix_client barrier; ((PCL_RANK)) || exit 3
        until grep -q "goes on" err; do sleep 0.02; done; exit 4'
    expect_lines 2 'after MPI_Finalize; the job goes on$' err
}

test_survivors_shrink_their_communicator() {
    build_mpi openmpi mpi_dynamic
    launch 0 -n 1 ./mpi_dynamic sessions
    ! grep -q absent out || skip "Open MPI 4 has no ULFM"
    local OPTIONS=(--keep-going)
    play 137 4 shrink
}

# Open MPI 4.1.4's memory hooks crash it under oshrun too.
test_openshmem() {
    command -v oshcc >/dev/null || skip "no oshcc"
    oshcc -o ring "$TEST_DIR/programs/shmem_ring.c"
    launch 0 --slots 2 -n 3 -x OMPI_MCA_memory=^patcher ./ring
    expect_sorted out 'shmem ok'
}

# With it, a parent and its child cannot reach each other on a host that has IPv6.
test_open_mpi_behind_a_script_goes_without_netlink_too() {
    local host='PATH=$PATH:/usr/sbin; ip link set lo up; ip link add eth0 type veth peer name far
        ip link set eth0 up; ip link set far up
        ip address add 192.0.2.2/24 dev eth0; ip address add fd00::2/64 dev eth0 nodad'
    unshare -r --net sh -ec "$host" || skip "no namespace with IPv6"
    local LAUNCHER=(unshare -r --net sh -ec "$host; exec \"\$@\"" - "${LAUNCHER[@]}")
    launch 0 -n 1 sh -c 'printenv OMPI_MCA_reachable'
    expect_sorted out '^netlink'
}

test_mpi4py_futures() {
    /usr/bin/python3 -c 'import mpi4py' || skip "no mpi4py"
    launch 0 --slots 2 -n 1 /usr/bin/python3 "$TEST_DIR/programs/futures.py"
    expect_sorted out 'futures ok'
}

tap_main "$@"
