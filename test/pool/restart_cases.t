#!/bin/bash
# The rarer ways in which a gang can lose a slot.  'test/run evictions' runs these tests.
# shellcheck source=test/lib/restarts.sh disable=SC2016
. "$(dirname "$0")/../lib/restarts.sh"

# Only the procs below MayRun can start.
GATE='requirements = ProcId < MayRun'

# start_waiters PROCS OPTIONS [LINE...]
start_waiters() {
    write_waiter
    submit_gang "$1" "--per-slot 1 $2 $HERE/waiter" "${@:3}"
    await_attempt 0 "$1"
}

test_procs_that_are_evicted_before_the_ranks_start_are_waited_for() {
    submit_gang 3 '--per-slot 1 printenv PCL_RESTART' '+MayRun = 2' "$GATE"
    await has_joined 2
    user ap condor_qedit "$JOB.0" PclSlotsJoined 0
    vacate 0
    await has_started 3
    await has_joined 2
    vacate 1
    await has_started 4
    await has_joined 2
    user ap condor_qedit "$JOB" MayRun 3
    expect_gang_ends 0 0 0
    expect_equal "$(xargs <out)" '0 0 0'
    expect_message 'slot 1 .* was evicted .*; no rank has started, so the job waits for the slot to join again$'
}

# Proc 1 never stays away for as long as the limit.
test_evictions_before_the_start_do_not_extend_the_join_timeout() {
    local deadline=$((SECONDS + WAIT_LIMIT))
    submit_gang 3 '--join-timeout 12 true' '+MayRun = 2' "$GATE"
    await has_joined 2
    until queue_is_empty; do
        ((SECONDS < deadline)) || fail "the gang is still waiting"
        vacate 1 || :
        sleep 4
    done
    expect_equal "$(gang_ends | head -n 1)" 75
    grep -q 'waits for the slot to join again' err
    expect_lines 1 'did not join within 12 s' err
}

test_an_eviction_with_no_restart_left_leaves_nothing_waiting_even_without_a_log() {
    start_waiters 3 '--restarts 1' 'log = log.$(Process)'
    vacate 1
    await_attempt 1 3
    vacate 2
    await queue_is_empty
    cat log.? >log
    expect_gang_ends 75 75 removed
    expect_lines 1 'slot 2 .* was evicted .*; ending the job \(no restart is left\)$' err
    expect_equal "$(echo made.*)" "$(echo made.{0,1}.{0,1,2})"
}

test_an_eviction_between_attempts_uses_no_restart() {
    touch go.1
    start_waiters 3 '--restarts 1'
    user ap condor_hold "$JOB.2"
    await has_joined 2
    vacate 1
    await has_started 4
    user ap condor_release "$JOB.2"
    expect_gang_ends 0 0 0
    expect_lines 3 '^attempt 1 finds made.0.0 made.0.1 made.0.2$' out
    expect_lines 1 'slot 1 .* was evicted .*; restart 1 also waits for this slot$' err
}

test_without_the_option_the_message_names_it() {
    start_waiters 2 ''
    vacate 1 -fast
    expect_gang_ends 75 removed
    expect_message 'was lost: .*\(with --restarts, it would wait for the slot\)$'
}

# With --broadcast, the first slot of a host to join is the parent of the host's other slots.
test_slots_that_a_killed_slot_cuts_off_keep_their_files() {
    touch table go.1
    write_waiter
    submit_gang 4 "--per-slot 1 --restarts 1 --broadcast table $HERE/waiter" '+MayRun = 2' \
        'requirements = ProcId < MayRun && Machine == (ProcId == 0 ? "n1" : "n2")'
    await has_joined 2
    user ap condor_qedit "$JOB" MayRun 4
    await_attempt 0 4
    vacate 1 -fast
    expect_gang_ends 0 0 0 0
    expect_lines 4 '^attempt 1 finds made.0.0 made.0.2 made.0.3$' out
    expect_message 'slot 1 on n2 .* was lost: .*; restart 1 of 1 begins when the slot is back$'
    expect_equal "$(echo made.* err*)" "$(echo made.0.{0,2,3} made.1.{0..3} err)"
}

test_a_slot_that_was_silent_for_too_long_joins_again_with_its_files() {
    touch go.1
    start_waiters 3 '--restarts 1 --peer-timeout 3'
    signal_launcher STOP 0 2
    expect_gang_ends 0 0 0
    expect_lines 3 '^attempt 1 finds made.0.0 made.0.1 made.0.2$' out
    expect_message 'slot 2 .* was lost: it was silent .*; restart 1 of 1'
    expect_lines 3 '^001 ' log
}

test_a_killed_launcher_returns_only_if_htcondor_runs_it_again() {
    touch go.1
    start_waiters 2 '--restarts 1' 'on_exit_remove = !ExitBySignal || ProcId == 0'
    signal_launcher KILL 0 1
    expect_gang_ends 0 0
    rm ready.* made.*
    start_waiters 2 '--restarts 1'
    signal_launcher KILL 0 1
    expect_gang_ends 75 signal
    expect_lines 1 "job $JOB.1 was killed by a signal" err
    test -e made.0.0
}

test_the_eviction_of_proc_0_is_final_and_says_so() {
    start_waiters 3 '--restarts 5'
    vacate 0
    expect_gang_ends 75 75 75
    expect_message "proc 0 was evicted or lost with the job's output and files"
    grep -q 'slot 0 on n. was evicted or terminated (SIGTERM); proc 0 holds' log
}

test_a_new_proc_0_is_refused_after_the_old_one_was_killed() {
    start_waiters 3 '--restarts 5'
    vacate 0 -fast
    expect_gang_ends 75 75 75
    expect_message 'the ranks have run under an earlier proc 0'
    [[ ! -e ready.1.0 ]]
}

test_a_new_proc_0_is_refused_without_waiting_for_a_missing_proc() {
    start_waiters 3 '--restarts 5' 'requirements = ProcId < 2 || NumJobStarts == 0'
    vacate 2
    await has_joined 2
    vacate 0 -fast
    expect_gang_ends 75 75 removed
    expect_message 'the ranks have run under an earlier proc 0'
}

test_procs_do_not_wait_long_for_a_killed_proc_0() {
    start_waiters 2 '--restarts 5 --peer-timeout 2' 'requirements = ProcId > 0 || NumJobStarts == 0'
    vacate 0 -fast
    await has_lines 1 '^005 ' log
    expect_equal "$(gang_ends | tail -n 1)" 75
    grep -q 'has not found it again within 2 s; proc 0 holds' err*
    user ap condor_rm -all || :
}

test_condor_rm_is_not_restarted() {
    start_waiters 3 '--restarts 5'
    user ap condor_rm "$JOB"
    expect_gang_ends removed removed removed
    [[ ! -e ready.1.0 ]]
}

test_the_timeout_runs_while_a_slot_is_away_and_the_files_return() {
    start_waiters 3 '--restarts 1 --timeout 8' 'requirements = NumJobStarts == 0'
    vacate 2
    await has_joined 2
    user ap /share/bin/pmix_condor_launch --status "$JOB" >out.status
    expect_lines 1 'this is restart 1 of 1, after slot 2 .* was evicted' out.status
    expect_gang_ends 124 124 removed
    expect_equal "$(echo made.*)" "$(echo made.0.{0,1,2})"
}

test_a_script_finds_its_files_again_but_not_those_that_it_has_removed() {
    script job.sh <<'END'
((PCL_RESTART == 0)) || exec srun -n 3 bash -c 'echo kept.* gone*'
touch gone
srun -n 3 bash -c 'touch kept.$PCL_RANK'
rm gone
touch $HERE/ready
sleep 1000
END
    submit_gang 3 '--restarts 1 --script job.sh' 'transfer_input_files = job.sh' "$SPREAD"
    await test -e ready
    vacate 1
    expect_gang_ends 0 0 0
    expect_lines 3 '^kept.0 kept.1 kept.2 gone\*$' out
    expect_equal "$(echo kept.* gone*)" 'kept.0 kept.1 kept.2 gone*'
}

test_a_proc_that_returns_after_a_checkpoint_gets_its_files() {
    write_waiter
    script rank <<'END'
[[ -e made.saved ]] && exec $HERE/waiter
((PCL_SLOT != 1)) || touch made.saved
exit 85
END
    touch go.1
    submit_gang 3 "--per-slot 1 --restarts 1 $HERE/rank" 'checkpoint_exit_code = 85'
    await_attempt 0 3
    vacate 2
    expect_gang_ends 0 0 0
    expect_lines 3 '^attempt 1 finds made.0.0 made.0.1 made.0.2 made.saved$' out
}

tap_main "$@"
