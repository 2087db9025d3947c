#!/bin/bash
# Ranks and launchers that fail.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# suffers STATUS MESSAGE FAULT...: rank 2 does, under both MPI families, and
# under Open MPI both as a guest and with a server in its own slot
suffers() {
    local setting
    for setting in openmpi:0 openmpi:1 mpich:0; do
        build_mpi ${setting%:*} mpi_fault
        PCL_OPT_SEPARATE_SLOTS=${setting#*:} launch "$1" --slots 3 -n 4 ./mpi_fault 2 "${@:3}"
        expect_message "rank 2 \\(slot 1 on $HOST\\) $2"
        grep -q 'last words' err
    done
}

test_a_rank_crashes() {
    suffers 139 "was killed by SIGSEGV; ending the job" segv
}

test_a_rank_exits_non_zero() {
    suffers 3 "exited with status 3" exit 3
}

test_a_rank_aborts() {
    suffers 7 "aborted with code 7" abort 7
    suffers 0 "aborted with code 0" abort 0
    suffers 1 "aborted with code 256" abort 256
}

test_a_rank_exits_0_without_finalize() {
    suffers 1 "exited 0 without calling MPI_Finalize" exit 0
}

test_a_rank_exits_0_before_init() {
    local family slots
    for family in openmpi mpich; do
        build_mpi $family mpi_check
        for slots in 1 3; do
            launch 1 --slots $slots -n 3 sh -c '[ $PCL_RANK = 1 ] || exec ./mpi_check'
            expect_message "rank 1 .* exited 0 without calling MPI_Init"
        done
    done
}

# The true cause comes to light only after its victim has been reaped.
test_the_first_cause_is_reported() {
    launch 139 --slots 3 -n 3 sh -c 'case $PCL_RANK in
        0) echo $$ >victim; exit 14 ;;
        1) until [ -s victim ] && ! kill -0 $(cat victim) 2>/dev/null; do :; done; kill -SEGV $$ ;;
        2) sleep 1000 ;;
        esac'
    expect_message "rank 1 .* SIGSEGV"
}

test_a_failure_after_finalize_lets_the_others_finish() {
    build_mpi openmpi mpi_fault
    start_slots 3 sh -c 'echo $$ >rank.$PCL_RANK; exec ./mpi_fault 1 late 5'
    await has_lines 3 ready out.0
    await has_exited "$(<rank.1)"
    touch go
    finish 5
    expect_lines 2 finished out.0
    expect_message "rank 1 .* exited with status 5 after MPI_Finalize" err.0
}

test_a_rank_leaves_before_its_scripts_second_program() {
    local code
    for code in 3 0; do
        launch $((code ? code : 1)) --slots 3 -n 3 sh -c \
            'pmix_client fence; [ $PCL_RANK = 1 ] && exit $0; pmix_client fence' $code
        expect_message "rank 1 "
    done
}

test_a_crash_is_noticed_behind_a_script_that_goes_on() {
    local family
    for family in openmpi mpich; do
        build_mpi "$family" mpi_fault
        launch 1 -n 2 sh -c './mpi_fault 1 segv; sleep 1000'
        expect_message "the MPI program in the script of rank 1 .* crashed"
    done
}

test_one_rank_skips_a_finalize_that_the_others_call() {
    launch 1 -n 3 bash -c 'ask() { echo "$1" >&"$PMI_FD"; read -r <&"$PMI_FD"; }
        ask "cmd=init pmi_version=1"; [ $PCL_RANK = 1 ] || ask cmd=finalize'
    expect_message "rank 1 .* without calling MPI_Finalize"
}

test_the_timeout_is_for_the_ranks_alone() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "the ranks start too slowly"
    launch 0 -n 1 --timeout 0.9 sh -c 'sleep 1000 & echo done'
}

test_ranks_that_are_not_mpi_may_end_at_any_time() {
    launch 0 --slots 2 -n 2 sh -c '[ $PCL_RANK = 0 ] || sleep 2; echo end'
    expect_sorted out end end
    expect_no_message err
}

# Eleven slots.  INNER arrived first, and has the last two as its children.
start_tree() {
    write_sleeper
    start_slots 11 "$@" sh -c './sleeper; :'
    await has_lines 11 ready out.0
    await find_inner
}

find_inner() {
    for INNER in {1..10}; do has_links 3 "$INNER" && return; done
}

# kill_slot I
kill_slot() {
    kill -KILL "${PIDS[$1]}"
    finish 137 "$1"
    finish 75
}

test_a_leaf_launcher_is_killed() {
    start_tree
    local leaf=$((INNER % 10 + 1))
    kill_slot $leaf
    expect_message "slot $leaf on $HOST \\(rank $leaf\\) was lost: its launcher was killed" err.0
    expect_equal "$(cat err.[1-9]*)" ''
}

test_an_inner_launcher_is_killed() {
    start_tree
    kill_slot "$INNER"
    expect_message "slot $INNER on $HOST \\(rank $INNER\\) was lost" err.0
    expect_equal "$(cat err.[1-9]* | grep -c "lost slot $INNER: ")" 2
}

test_slot_0_is_killed() {
    local i
    start_tree
    kill_slot 0
    for i in {1..10}; do expect_message "slot $i lost slot 0: " "err.$i"; done
}

test_a_launcher_under_mpi_is_killed() {
    build_mpi openmpi mpi_fault
    start_slots 3 ./mpi_fault 0 hang
    await has_lines 3 ready out.0
    kill_slot 2
    expect_message "slot 2 on $HOST \\(rank 2\\) was lost" err.0
}

test_a_rehearsal_is_killed() {
    local slot
    write_sleeper
    for slot in 0 1; do
        start 0 --slots 2 -n 2 ./sleeper
        await has_lines 2 ready out.0
        kill -KILL "$(<launcher.$slot)"
        finish 75
        expect_message "slot $slot " err.0
        rm out.0
    done
    start 0 --slots 2 -n 2 ./sleeper
    await has_lines 2 ready out.0
    kill -KILL "${PIDS[0]}"
    finish 137
}

# Its keeper continues it in the end, and it cleans up.
test_a_launcher_is_stopped() {
    start_tree --peer-timeout 3
    kill -STOP "${PIDS[INNER]}"
    finish 75
    expect_message "slot $INNER on $HOST \\(rank $INNER\\) was lost: it was silent for 3 s" err.0
}

test_a_short_stop_is_forgiven() {
    write_sleeper
    start_slots 3 --peer-timeout 10 ./sleeper
    await has_lines 3 ready out.0
    kill -STOP "${PIDS[1]}"
    sleep 2 # is the fault, not a wait
    kill -CONT "${PIDS[1]}"
    touch go
    finish 0
}

# times_out MESSAGE ARGUMENT...
times_out() {
    launch 124 --timeout "${PCL_TEST_SETTLE:-3}" "${@:2}"
    expect_message "--timeout of [0-9]+ s ran out$1; ending the job"
}

test_a_timeout_names_the_ranks_that_a_fence_awaits() {
    local waited=' while a fence waited for'
    export PCL_OPT_SEPARATE_SLOTS=1
    times_out "$waited rank 2 \\(slot 2 on $HOST\\)" --slots 4 -n 4 pmix_client stall 2
    times_out "$waited one or more of ranks 2-3 \\(slot 1 on $HOST\\)" \
        --slots 2 -n 4 pmix_client stall 2
    times_out "$waited rank 1 \\(slot 0 on $HOST\\), which never called MPI_Init.*" \
        -n 3 sh -c '[ $PCL_RANK = 1 ] && exec sleep 1000; exec pmix_client fence'
    times_out "$waited ranks that wait in another one .*" --slots 2 -n 2 bash -c '
        [ $PCL_RANK = 0 ] && exec pmix_client fence
        printf "cmd=init pmi_version=1\ncmd=barrier_in\n" >&"$PMI_FD"; exec sleep 1000'
    PCL_TEST_SETTLE=1 times_out '' -n 2 sleep 1000
}

# limited LIMIT MESSAGE ARGUMENT...
limited() {
    local LAUNCHER=(prlimit "$1" pmix_condor_launch)
    launch 125 "${@:3}"
    expect_message "$2"
}

test_running_out_of_descriptors_is_explained() {
    local limit
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "the tools need descriptors too"
    for limit in {5..20} 100; do limited "--nofile=$limit" "ulimit -n" -n 30 sleep 1000; done
}

test_running_out_of_processes_is_explained() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} && $EUID != 0 ]] || skip "no limit applies"
    limited "--nproc=$(($(ps -L -U $UID --no-headers | wc -l) + 100))" "ulimit -u" -n 300 sleep 1000
}

test_running_out_of_memory_is_explained() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "the tools need address space"
    limited --as=20000000 "ulimit -v" -n 2 true
}

test_an_unusable_tmpdir_is_explained() {
    TMPDIR=/proc launch 125 --slots 2 touch started
    expect_message "cannot create /proc/.*TMPDIR"
    [[ ! -e started ]]
}

tap_main "$@"
