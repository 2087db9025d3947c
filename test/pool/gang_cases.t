#!/bin/bash
# Gangs with rarer submit files, pool settings and failures than those of gang.t.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

LAUNCHER=/share/bin/pmix_condor_launch

# configure HOST LINE: adds the line to HTCondor's configuration until the test ends.
# Each new starter and shadow reads it.
configure() {
    UNDO+=("pool sh $1 rm /etc/condor/config.d/90-test")
    pool sh "$1" tee /etc/condor/config.d/90-test <<<"$2" >/dev/null
}

record() {
    echo ".pmix_condor_launch.$JOB@ap.record"
}

test_removing_a_waiting_proc_0_ends_the_gang_without_a_log() {
    submit_gang 3 true '+MayRun = 2' "$GATED" 'log = log.$(Process)'
    await has_joined 2
    user ap condor_rm "$JOB.0"
    await queue_is_empty
}

test_removing_another_idle_proc_ends_the_gang() {
    submit_gang 3 true '+MayRun = 2' "$GATED"
    await has_joined 2
    user ap condor_rm "$JOB.2"
    expect_gang_ends 75 75 removed
    expect_message "job $JOB.2 was removed"
}

test_removing_the_cluster_leaves_no_file() {
    submit_gang 3 true '+MayRun = 2' "$GATED"
    await has_joined 2
    user ap condor_rm "$JOB"
    expect_gang_ends removed removed removed
}

test_procs_give_up_on_a_proc_0_that_never_starts() {
    submit_gang 3 '--join-timeout 1 true' 'requirements = ProcId == 1'
    expect_gang_ends removed 75 removed
    expect_message 'slot 1 could not join the job within 1 s; if proc 0 has not run'
}

test_proc_0_may_be_evicted_while_the_gang_gathers() {
    submit_gang 3 '--per-slot 1 printenv PCL_RANK' '+MayRun = 2' "$GATED"
    await has_joined 2
    user ap condor_vacate_job "$JOB.0"
    await has_started 3
    let_run 3
    expect_gang_ends 0 0 0
    expect_sorted out 0 1 2
}

test_a_gang_goes_on_waiting_while_the_schedd_restarts() {
    submit_gang 3 '--per-slot 1 printenv PCL_RANK' '+MayRun = 2' "$GATED"
    await has_joined 2
    pool sh ap condor_restart -fast -schedd
    await has_lines 2 '^023 ' log
    let_run 3
    expect_gang_ends 0 0 0
    expect_sorted out 0 1 2
}

test_a_gang_of_all_twelve_slots_runs() {
    submit_gang 12 '--per-slot 1 /share/bin/mpi_check.mpich'
    expect_gang_ends 0 0 0 0 0 0 0 0 0 0 0 0
    expect_lines 12 'of 12 .* ok$' out
}

test_a_killed_proc_0_leaves_no_file() {
    submit_gang 3 true '+MayRun = 2' "$GATED"
    await has_joined 2
    pool sh n1 sh -c 'kill -KILL $(pgrep -u user -P $(pgrep -d , -x condor_starter))'
    await queue_is_empty
    expect_equal "$(gang_ends | sed -n '1p; 3p' | xargs)" 'signal removed'
}

test_a_proc_that_starts_after_proc_0_has_ended_changes_nothing() {
    user ap sh -c 'echo old >state'
    configure n1 'ENABLE_CHIRP_UPDATES = false'
    submit_gang 2 '--join-timeout 1 true' '+MayRun = 1' "$GATED" \
        'transfer_input_files = state' 'transfer_output_files = state'
    expect_exit 75
    let_run 2
    expect_gang_ends 75 75
    expect_message 'slot 1 of 2 did not join'
    expect_message "job $JOB.0 has ended with status 75" err.slot1
}

# late_proc_run STATUS: proc 2 runs a second time, as after an eviction at the job's very end.
# Proc 0 has returned its files by then, but is still in the queue.
late_proc_run() {
    script rank <<<'((PCL_RANK != 0)) || { echo text | tee /dev/stderr; exit $1; }'
    submit_gang 3 "--per-slot 1 $HERE/rank $1" 'on_exit_hold = ProcId != 1 && NumJobStarts < 2'
    await has_lines 2 '^012 ' log
    await has_lines 1 '^005 ' log
    user ap condor_release "$JOB.2"
    await has_lines 2 '^005 ' log
    user ap condor_rm "$JOB.0"
}

test_a_proc_that_runs_again_at_the_end_keeps_the_result() {
    late_proc_run 0
    expect_gang_ends removed 0 0
    expect_equal "$(cat out* err* | xargs)" 'text text'
    late_proc_run 3
    expect_gang_ends removed 3 75
    expect_message 'rank 0 .* exited with status 3'
    expect_message "job $JOB.1 has ended with status 3" err.slot2
}

# The first gang stays incomplete, so a proc that believed its record would join it.
test_the_record_of_another_gang_or_attempt_is_not_believed() {
    local first first_record
    submit_gang 2 'echo first' '+MayRun = 1' "$GATED" 'log = first.log' 'output = first'
    first=$JOB first_record=$(record)
    await test -e "$first_record"
    submit_gang 2 '-n 2 echo second' 'hold = $(Process) == 0'
    cp -p "$first_record" "$(record)"
    cp -p "$first_record" earlier
    await has_started 1
    user ap condor_release "$JOB.0"
    await has_lines 2 'return value 0' log
    expect_sorted out second second
    JOB=$first
    has_joined 1
    user ap condor_hold "$JOB.0"
    await test ! -e "$first_record"
    cp -p earlier "$first_record"
    let_run 2
    await test -e "${first_record%record}connect_error"
    user ap condor_release "$JOB.0"
    await queue_is_empty
    expect_lines 4 first first
    expect_lines 2 'return value 0' first.log
}

test_hosts_that_cannot_reach_each_other_are_named() {
    firewall n1 'ip saddr 10.213.0.3 drop'
    submit_gang 2 '--join-timeout 5 true' "$SPREAD"
    await queue_is_empty
    expect_equal "$(gang_ends | head -n 1)" 75
    expect_message 'slot 1 on n2 cannot connect to slot 0'
}

test_a_host_that_forbids_chirp_ends_the_gang() {
    configure n2 'ENABLE_CHIRP_IO = false'
    submit_gang 2 true "$SPREAD" 'error = err.$(Process)'
    expect_gang_ends 75 125
    expect_message "job $JOB.1 has ended with status 125" err.0
    expect_message 'the host of proc 1 forbids chirp; .*ENABLE_CHIRP_IO' err.1
}

test_a_directory_that_is_not_allowed_or_not_writable_is_named() {
    mkdir -m 755 locked
    submit_gang 2 '--rendezvous locked true'
    await queue_is_empty
    expect_equal "$(gang_ends | head -n 1)" 125
    expect_message "cannot meet in $HERE/locked on the access point: permission denied"
    configure ap "LIMIT_DIRECTORY_ACCESS = $HERE, /share/bin"
    submit_gang 2 '--rendezvous /tmp true'
    await queue_is_empty
    expect_equal "$(gang_ends | head -n 1)" 125
    expect_message 'cannot meet in /tmp .*LIMIT_DIRECTORY_ACCESS'
}

test_procs_with_their_own_directories_meet_at_the_rendezvous() {
    mkdir 'dir '{0,1}
    script rank <<<'echo $PCL_RANK | tee result; until [[ -e $HERE/go ]]; do sleep 0.1; done'
    submit_gang 2 "--rendezvous .. --per-slot 1 $HERE/rank" 'initialdir = dir $(Process)' "log = $HERE/log"
    await eval 'user ap $LAUNCHER --status $JOB.1 2>&1 | grep -q "^running: 2 ranks"'
    touch go
    expect_gang_ends 0 0
    expect_sorted 'dir 0/out' 0 1
    expect_equal "$(<'dir 1/result')" 1
}

test_a_spooled_gang_returns_its_files() {
    script rank <<<'echo $PCL_RANK | tee result.$PCL_RANK'
    printf '%s\n' "executable = $LAUNCHER" 'arguments = --gang --per-slot 1 rank' '+WantIOProxy = true' \
        'transfer_input_files = rank' 'output = out' 'error = err' 'log = log' 'queue 3' >job.sub
    JOB=$(user ap condor_submit -spool -terse job.sub | cut -d . -f 1)
    await eval '[[ $(user ap condor_q $JOB -af JobStatus ExitCode | xargs) == "4 0 4 0 4 0" ]]'
    user ap condor_transfer_data "$JOB"
    user ap condor_rm "$JOB" || :
    expect_sorted out 0 1 2
    expect_equal "$(cat result.* err | xargs)" '0 1 2'
}

test_late_materialization_works_if_all_procs_fit() {
    submit_gang 3 '--per-slot 1 printenv PCL_SIZE' 'max_idle = 1'
    await has_lines 3 'return value 0' log
    expect_sorted out 3 3 3
    submit_gang 3 true 'max_materialize = 2'
    await has_lines 3 'return value 125' log
    expect_message 'remove max_materialize'
}

test_a_checkpoint_restarts_the_ranks_in_the_same_slots() {
    script rank <<'END'
echo x >>count.$PCL_RANK
(($(wc -l <count.$PCL_RANK) == 3)) || exit 85
echo "rank $PCL_RANK is done"
END
    submit_gang 3 '--per-slot 1 --keep-going rank' 'transfer_input_files = rank' 'checkpoint_exit_code = 85' "$SPREAD"
    expect_gang_ends 0 0 0
    expect_sorted out 'rank '{0..2}' is done'
    expect_equal "$(cat count.* | wc -l)" 9
}

# check_restored SUFFIX [LINE...]: evicts JOB's procs with that suffix after a checkpoint.
# HTCondor restores only proc 0's directory.
check_restored() {
    rm -f evicted ready.* saved.*
    script rank <<'END'
[[ -e $HERE/evicted ]] && exec echo saved.*
[[ -e saved.0 ]] && touch $HERE/ready.$PCL_RANK && exec sleep 1000
touch saved.$PCL_RANK
exit 85
END
    submit_gang 3 "--per-slot 1 --keep-going $HERE/rank" 'checkpoint_exit_code = 85' "${@:2}"
    await test -e ready.0 -a -e ready.1 -a -e ready.2
    touch evicted
    user ap condor_vacate_job "$JOB$1"
    expect_gang_ends 0 0 0
    expect_lines 3 '^saved.0 saved.1 saved.2$' out
}

test_every_proc_gets_the_checkpoint_after_proc_0_was_evicted() {
    check_restored ''
    check_restored .0 'on_exit_remove = ExitCode =!= 75 || NumJobStarts > 3'
}

test_a_failed_gang_is_run_again_with_max_retries() {
    script rank <<<'[[ -e $HERE/ran.$PCL_RANK ]] && exec echo again; touch $HERE/ran.$PCL_RANK; exit 3'
    submit_gang 3 "--per-slot 1 --keep-going $HERE/rank" 'max_retries = 1'
    expect_gang_ends 0 0 0
    expect_sorted out again again again
}

test_a_wrapper_that_becomes_the_launcher_is_like_the_launcher() {
    script wrapper <<<'echo wrapper; exec /share/bin/pmix_condor_launch "$@"'
    script rank <<<'echo $PCL_RANK | tee result.$PCL_RANK'
    submit_gang 2 "--per-slot 1 $HERE/rank" 'executable = wrapper' 'transfer_output_files = result.0, result.1'
    expect_gang_ends 0 0
    expect_sorted out wrapper 0 1
    expect_sorted out.slot1 wrapper
    expect_equal "$(cat result.* err | xargs)" '0 1'
}

# Proc 1 ends last.
test_a_wrapper_may_launch_twice_and_outlive_proc_0() {
    script wrapper <<'END'
for mpi in openmpi mpich; do /share/bin/pmix_condor_launch --gang /share/bin/mpi_check.$mpi || exit; done
grep -q '^ProcId = 0' $_CONDOR_JOB_AD && exec echo made >result
until grep -q '^005 ' $HERE/log; do sleep 0.1; done
END
    submit_gang 2 '' 'executable = wrapper' 'transfer_output_files = result' "$SPREAD"
    expect_gang_ends 0 0
    expect_lines 8 'of 4 .* ok$' out
    expect_equal "$(cat result err)" made
}

test_local_output_of_one_name_is_kept_for_each_slot() {
    submit_gang 2 '--output local --per-slot 1 printenv PCL_RANK'
    expect_gang_ends 0 0
    expect_equal "$(cat out out.slot1 err | xargs)" '0 1'
}

test_a_gang_runs_without_file_transfer() {
    submit_gang 2 '--per-slot 1 pwd' 'should_transfer_files = no' 'requirements = FileSystemDomain =!= ""'
    expect_gang_ends 0 0
    expect_sorted out "$HERE" "$HERE"
}

test_a_gang_of_one_needs_no_chirp_and_hints_name_queue() {
    submit_gang 1 '-n 3 true' '+WantIOProxy = false'
    expect_gang_ends 125
    expect_message "raise the count after 'queue'"
}

tap_main "$@"
