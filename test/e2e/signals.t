#!/bin/bash
# Signals sent to launchers: forwarding to the ranks, checkpointing, eviction
# and --grace.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# start_signal_printers [OPTION...]: starts three ranks that print the name of
# each signal they receive, and exit 0 once a file named "go" exists.
start_signal_printers() {
    start_slots 3 "$@" bash -c 'for name in TERM INT HUP USR1 USR2; do
            trap "echo $name" $name
        done
        echo ready
        mkfifo quiet.$PCL_RANK
        until [[ -e go ]]; do read -rt 0.05 <>quiet.$PCL_RANK; done; exit 0'
    await has_lines 3 ready out.0
}

test_a_signal_to_every_launcher_reaches_each_rank_once() {
    local name
    start_signal_printers
    for name in USR1 USR2 INT HUP TERM; do
        kill -s $name "${PIDS[@]}"
        await has_lines 3 "$name" out.0
    done
    touch go
    finish 0
    expect_lines 18 . out.0
    expect_no_message err.0
}

test_a_signal_to_one_launcher_reaches_every_rank() {
    start_signal_printers
    kill -USR1 "${PIDS[2]}"
    await has_lines 3 USR1 out.0
    kill -USR1 "${PIDS[2]}"
    await has_lines 6 USR1 out.0
    touch go
    finish 0
}

test_ranks_can_checkpoint_together_behind_a_wrapper() {
    local family
    for family in openmpi mpich; do
        build_mpi $family mpi_fault
        start_slots 3 ./mpi_fault 0 checkpoint
        await has_lines 3 ready out.0
        kill -TERM "${PIDS[0]}"
        finish 0
        expect_lines 3 '^checkpoint . of 3$' out.0
        rm out.0

        start_slots 3 sh -c './mpi_fault 0 checkpoint; :'
        await has_lines 3 ready out.0
        kill -TERM "${PIDS[0]}"
        finish 143
        expect_lines 3 '^checkpoint . of 3$' out.0
        rm out.0
    done
}

test_a_program_in_its_own_process_group_can_checkpoint() {
    echo 'trap "sleep 2; echo saved; exit" TERM; echo ready; sleep 1000 & wait' >app
    start_slots 2 bash -c 'timeout 1000 sh app; :'
    await has_lines 2 ready out.0
    kill -TERM "${PIDS[0]}"
    finish 143
    expect_lines 2 saved out.0
}

test_a_child_that_ignores_sigterm_does_not_change_the_ranks_status() {
    start_slots 2 --grace 1h bash -c 'trap "exit 0" TERM
        (trap "" TERM; echo ready; exec sleep 1000) & wait'
    await has_lines 2 ready out.0
    kill -TERM "${PIDS[0]}"
    finish 0
}

test_output_that_must_be_dropped_is_a_failure() {
    mkfifo out.0
    start_slots 2 --grace 0.1 sh -c 'trap "" TERM; seq 20000; echo ready >&2'
    exec 3<out.0
    await has_lines 2 ready err.0
    kill -TERM "${PIDS[0]}"
    await has_exited "${PIDS[0]}"
    if wait "${PIDS[0]}"; then fail "status 0"; fi
    expect_lines 1 'dropped the rest of its stdout' err.0
}

test_eviction_of_another_slot_gives_status_75_even_if_ranks_exit_0() {
    start_signal_printers
    kill -TERM "${PIDS[1]}"
    await has_lines 3 TERM out.0
    touch go
    finish 75
    expect_message "slot 1 on $HOST was evicted or terminated \\(SIGTERM\\)" err.0
}

test_ranks_are_killed_when_the_grace_runs_out() {
    start_signal_printers --grace 0.5
    kill -TERM "${PIDS[0]}"
    finish 137
    expect_message "slot 0 on $HOST \\(rank 0\\) was still running after SIGTERM.*--grace" err.0
}

test_a_second_ctrl_c_kills_the_ranks() {
    start_signal_printers --grace 1h
    kill -INT "${PIDS[0]}"
    await has_lines 3 INT out.0
    sleep 0.2 # A person pauses between two presses.
    kill -INT "${PIDS[0]}"
    finish 137
    expect_message "killed at the second Ctrl-C" err.0
}

test_a_local_test_run_forwards_signals() {
    write_sleeper
    start 0 --slots 3 -n 3 ./sleeper
    await has_lines 3 ready out.0
    kill -TERM "${PIDS[0]}"
    finish 143
    expect_message "was killed by SIGTERM" err.0
}

test_a_signal_ends_the_wait_for_missing_slots() {
    local slot statuses=(143 75)
    for slot in 0 1; do
        rm -f err.0
        start_slot 0 3 -v true
        start_slot 1 3 true
        await grep -qs 'slot 1 .* has joined' err.0
        kill -TERM "${PIDS[slot]}"
        finish "${statuses[slot]}" 0
        wait
        expect_equal "$(ls -A rendezvous)" ''
    done
}

tap_main "$@"
