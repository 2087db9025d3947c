#!/bin/bash
# Failures of ranks and launchers, --timeout, and exhausted resource limits: the
# exit status and the message that each one produces.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# expect_rank_fault STATUS MESSAGE FAULT...: rank 2 of mpi_fault fails in that
# way, and its last output must not be lost.  This runs under MPICH, and under
# Open MPI with the PMIx server both in another slot and in the rank's own.
expect_rank_fault() {
    local setting
    for setting in openmpi:0 openmpi:1 mpich:0; do
        build_mpi ${setting%:*} mpi_fault
        PCL_OPT_SEPARATE_SLOTS=${setting#*:} launch "$1" --slots 3 -n 4 ./mpi_fault 2 "${@:3}"
        expect_message "rank 2 \\(slot 1 on $HOST\\) $2"
        grep -q 'about to fail' err
    done
}

test_a_crashed_rank_ends_the_job_with_its_signal() {
    expect_rank_fault 139 "was killed by SIGSEGV; ending the job" segv
}

test_a_failed_rank_ends_the_job_with_its_status() {
    expect_rank_fault 3 "exited with status 3" exit 3
}

test_mpi_abort_ends_the_job_with_its_code() {
    expect_rank_fault 7 "aborted with code 7" abort 7
    expect_rank_fault 0 "aborted with code 0" abort 0
    expect_rank_fault 1 "aborted with code 256" abort 256
}

test_exiting_0_without_mpi_finalize_fails_the_job() {
    expect_rank_fault 1 "exited 0 without calling MPI_Finalize" exit 0
}

test_exiting_0_before_mpi_init_fails_the_job() {
    local family slots
    for family in openmpi mpich; do
        build_mpi $family mpi_check
        for slots in 1 3; do
            launch 1 --slots $slots -n 3 sh -c '[ $PCL_RANK = 1 ] || exec ./mpi_check'
            expect_message "rank 1 .* exited 0 without calling MPI_Init"
        done
    done
}

# Rank 0 exits with the status of a secondary failure.  Rank 1's crash, which
# counts as the cause, happens only after rank 0 has been reaped.  On a busy machine it can
# miss the 0.25 s for which the launcher waits, so the test has three tries.
test_a_crash_is_reported_in_place_of_a_secondary_failure() {
    local status=14
    for _ in 1 2 3; do
        ((status == 14)) || break
        rm -f secondary
        launcher --slots 3 -n 3 sh -c 'case $PCL_RANK in
            0) echo $$ >secondary; exit 14 ;;
            1) until [ -s secondary ] && ! kill -0 $(cat secondary) 2>/dev/null; do :; done
                sleep 0.05; kill -SEGV $$ ;;
            2) sleep 1000 ;;
            esac' >out 2>err && status=0 || status=$?
    done
    expect_equal "$status" 139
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

test_exiting_before_the_second_program_of_a_script_fails_the_job() {
    local code
    for code in 3 0; do
        launch $((code ? code : 1)) --slots 3 -n 3 sh -c \
            'pmix_client fence; [ $PCL_RANK = 1 ] && exit $0; pmix_client fence' $code
        expect_message "rank 1 "
    done
}

test_a_crash_is_detected_behind_a_script_that_keeps_running() {
    local family
    for family in openmpi mpich; do
        build_mpi "$family" mpi_fault
        launch 1 -n 2 sh -c './mpi_fault 1 segv; sleep 1000'
        expect_message "the MPI program in the script of rank 1 .* crashed"
    done
}

test_skipping_a_pmi_finalize_that_other_ranks_call_fails_the_job() {
    launch 1 -n 3 bash -c 'pmi_request() { echo "$1" >&"$PMI_FD"; read -r <&"$PMI_FD"; }
        pmi_request "cmd=init pmi_version=1"; [ $PCL_RANK = 1 ] || pmi_request cmd=finalize'
    expect_message "rank 1 .* without calling MPI_Finalize"
}

# The limit must be below the 1 s for which the launcher waits for the end of the output.
# A busy machine can exceed that, so the test has three tries.
test_the_timeout_does_not_count_processes_that_ranks_leave_behind() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "the ranks start too slowly"
    for _ in 1 2 3; do
        if launcher -n 1 --timeout 0.9 sh -c 'sleep 1000 & echo done' >out 2>err; then return; fi
        expect_lines 1 'timeout of 0.9 s ran out' err
    done
    fail "the job always reached its --timeout"
}

test_ranks_that_are_not_mpi_may_end_at_any_time() {
    launch 0 --slots 2 -n 2 sh -c '[ $PCL_RANK = 0 ] || sleep 2; echo end'
    expect_sorted out end end
    expect_no_message err
}

# start_tree [OPTION...]: starts 19 slots, and sets INNER to the slot that
# joined second.  In the mesh, the last two slots to join are its children.
start_tree() {
    write_sleeper
    start_slots 19 "$@" sh -c './sleeper; :'
    await has_lines 19 ready out.0
    await find_inner_slot
}

find_inner_slot() {
    for INNER in {1..18}; do has_links 3 "$INNER" && return; done
}

# kill_slot I: kills that slot's launcher.  All other launchers must exit 75.
kill_slot() {
    kill -KILL "${PIDS[$1]}"
    finish 137 "$1"
    finish 75
}

test_a_killed_leaf_launcher_is_reported_only_by_slot_0() {
    start_tree
    local leaf=1
    until has_links 1 $leaf; do ((++leaf < 19)); done
    kill_slot $leaf
    expect_message "slot $leaf on $HOST \\(rank $leaf\\) was lost: its launcher was killed" err.0
    expect_equal "$(cat err.[1-9]*)" ''
}

test_a_killed_inner_launcher_is_reported_by_slot_0_and_its_children() {
    start_tree
    kill_slot "$INNER"
    expect_message "slot $INNER on $HOST \\(rank $INNER\\) was lost" err.0
    expect_equal "$(cat err.[1-9]* | grep -c "lost slot $INNER: ")" 2
}

test_every_slot_reports_that_slot_0_was_killed() {
    local i
    start_tree
    kill_slot 0
    for i in {1..10}; do expect_message "slot $i lost slot 0: " "err.$i"; done
}

test_a_killed_launcher_ends_an_mpi_job() {
    build_mpi openmpi mpi_fault
    start_slots 3 ./mpi_fault 0 hang
    await has_lines 3 ready out.0
    kill_slot 2
    expect_message "slot 2 on $HOST \\(rank 2\\) was lost" err.0
}

# kill_rank_then_slot FAMILY I [TEXT]: kills rank 2 and, once the job is stopping or has printed
# TEXT, the launcher of slot I.  A pipe that nobody reads keeps the job from ending in between.
kill_rank_then_slot() {
    build_mpi "$1" mpi_fault
    rm -f out.0 err.0 full
    mkfifo out.0
    exec 3<>out.0
    start_slots 3 -v -v sh -c 'echo $$ >rank.$PCL_RANK
        [ $PCL_RANK != 0 ] || { head -c 100000 /dev/zero; touch full; }; exec ./mpi_fault 0 hang >&2'
    await test -e full
    await has_lines 3 'ready [0-2]' err.0
    kill -KILL "$(<rank.2)"
    await grep -q "${3:-leader: DIAGNOSE -> STOP}" err.0
    kill -KILL "${PIDS[$2]}"
    finish 137 "$2"
    await has_links 1 0
    head -c 100000 <&3 >/dev/null
}

# HTCondor kills a slot's newest process first.
test_a_slot_that_is_killed_after_its_rank_counts_as_lost() {
    local family
    for family in openmpi mpich; do
        kill_rank_then_slot $family 2
        finish 75
        expect_lines 1 "slot 2 on $HOST \\(rank 2\\) was lost.*; ending the job" err.0
        expect_lines 0 'killed by SIGKILL' err.0
    done
    kill_rank_then_slot mpich 1
    finish 137
    expect_lines 1 'rank 2 .* was killed by SIGKILL.*; ending the job' err.0
}

test_a_killed_rank_keeps_its_status_if_its_slot_is_lost_later() {
    kill_rank_then_slot mpich 2 'rank 2 .* was killed by SIGKILL.*; ending the job'
    finish 137
}

# The stopped launcher keeps the job from ending before the slot is lost.
test_a_slot_that_is_killed_after_its_step_counts_as_lost() {
    build_mpi mpich mpi_fault
    cat >job.sh <<'END'
#!/bin/bash
mpirun sh -c 'echo $$ >rank.$PCL_SLOT; exec ./mpi_fault 0 hang'
echo "step $?"
until [[ -e go ]]; do sleep 0.02; done
exit 1
END
    chmod +x job.sh
    start_slots 2 -v -v --script job.sh
    await has_lines 2 ready out.0
    kill -KILL "$(<rank.1)"
    await has_lines 1 'step 137' out.0
    kill -STOP "${PIDS[1]}"
    touch go
    await grep -q 'leader: RUN -> DIAGNOSE' err.0
    kill_slot 1
    expect_lines 1 "slot 1 on $HOST was lost.*; ending the job" err.0
}

test_killing_any_launcher_of_a_local_test_run_ends_it() {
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

# The watchdog eventually continues the stopped launcher, which then cleans up.
test_a_stopped_launcher_is_lost_after_the_peer_timeout() {
    start_tree --peer-timeout 6
    kill -STOP "${PIDS[INNER]}"
    finish 75
    expect_message "slot $INNER on $HOST \\(rank $INNER\\) was lost: it was silent for 6 s" err.0
}

test_a_stop_shorter_than_the_peer_timeout_is_harmless() {
    write_sleeper
    start_slots 3 --peer-timeout 10 ./sleeper
    await has_lines 3 ready out.0
    kill -STOP "${PIDS[1]}"
    sleep 2 # This is how long the launcher stays stopped.
    kill -CONT "${PIDS[1]}"
    touch go
    finish 0
}

# expect_timeout DETAIL ARGUMENT...: the job must reach its --timeout, with
# DETAIL in the message.
expect_timeout() {
    launch 124 --timeout "${PCL_TEST_SETTLE:-3}" "${@:2}"
    expect_timeout_message "--timeout of [0-9]+ s ran out$1; ending the job"
}

test_a_timeout_names_the_ranks_that_a_fence_waits_for() {
    local waited=' while a fence waited for'
    export PCL_OPT_SEPARATE_SLOTS=1
    expect_timeout "$waited rank 2 \\(slot 2 on $HOST\\)" --slots 4 -n 4 pmix_client stall 2
    expect_timeout "$waited one or more of ranks 2-3 \\(slot 1 on $HOST\\)" \
        --slots 2 -n 4 pmix_client stall 2
    expect_timeout "$waited rank 1 \\(slot 0 on $HOST\\), which never called MPI_Init.*" \
        -n 3 sh -c '[ $PCL_RANK = 1 ] && exec sleep 1000; exec pmix_client fence'
    expect_timeout "$waited ranks that wait in another fence .*" --slots 2 -n 2 bash -c '
        [ $PCL_RANK = 0 ] && exec pmix_client fence
        printf "cmd=init pmi_version=1\ncmd=barrier_in\n" >&"$PMI_FD"; exec sleep 1000'
    PCL_TEST_SETTLE=1 expect_timeout '' -n 2 sleep 1000
}

# expect_failure_under_limit PRLIMIT-OPTION MESSAGE ARGUMENT...
expect_failure_under_limit() {
    local LAUNCHER=(prlimit "$1" pmix_condor_launch)
    launch 125 "${@:3}"
    expect_message "$2"
}

test_running_out_of_descriptors_is_explained() {
    local limit
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "sanitizers and valgrind need descriptors too"
    for limit in {5..20} 100; do
        expect_failure_under_limit "--nofile=$limit" "ulimit -n" -n 30 sleep 1000
    done
}

test_running_out_of_processes_is_explained() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} && $EUID != 0 ]] || skip "no limit applies"
    expect_failure_under_limit "--nproc=$(($(ps -L -U $UID --no-headers | wc -l) + 100))" \
        "ulimit -u" -n 300 sleep 1000
}

test_running_out_of_memory_is_explained() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "sanitizers and valgrind need address space"
    # Leave room for the libraries, whose size depends on their source.
    local limit=20000000
    until prlimit --as=$limit pmix_condor_launch --version >out 2>err; do
        ((limit += 2000000, limit < 500000000))
    done
    expect_failure_under_limit --as=$limit "ulimit -v" -n 2 true
}

test_an_unusable_tmpdir_is_explained() {
    TMPDIR=/proc launch 125 --slots 2 touch started
    expect_message "cannot create /proc/.*TMPDIR"
    [[ ! -e started ]]
}

tap_main "$@"
