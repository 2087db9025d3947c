#!/bin/bash
# Tests of what can happen to a job while --submit --wait follows it, on a pool with
# or without a dedicated scheduler.
# shellcheck source=test/lib/submit.sh disable=SC2016
. "$(dirname "$0")/../lib/submit.sh"

# expect_idle_reason PATTERN ARGUMENT...
expect_idle_reason() {
    start "${@:2}" true
    await_message 'job [0-9]+ (is idle|has [0-9]+ of)'
    signal_waiter TERM
    finish 143
    expect_lines 1 "$1" err
    await queue_is_empty
}

test_a_request_that_no_machine_can_meet_is_named() {
    expect_idle_reason 'no machine can meet its request_cpus of 64; the most .* is [24]$' --slots 2 --per-slot 64
    expect_idle_reason 'request_memory of 921600 MiB' --slots 2 --submit-line 'request_memory = 900GB'
    expect_idle_reason 'request_gpus of 2' --slots 2 -n 4 --per-gpu 1
    expect_idle_reason 'no machine meets its requirements' --slots 2 --submit-line 'requirements = Machine == "n9"'
    expect_idle_reason 'needs 9 slots at once, .* room for only [45]$' --slots 9 --per-slot 2 \
        --submit-line 'requirements = Machine == "n3" && MY.RequestCpus < 5'
}

n1_is_dedicated_to() {
    [[ $(user ap condor_status -af DedicatedScheduler -constraint 'Machine == "n1"' | sort -u) == "$1" ]]
}

test_slots_that_are_dedicated_to_another_access_point_do_not_count() {
    ! has_dedicated_scheduler || skip 'this pool has a dedicated scheduler'
    UNDO+=('pool sh n1 sh -c "rm /etc/condor/config.d/60-test; condor_reconfig"' 'await n1_is_dedicated_to undefined')
    printf '%s\n' 'DedicatedScheduler = "DedicatedScheduler@other"' 'STARTD_ATTRS = DedicatedScheduler' |
        pool sh n1 sh -c 'umask 022; cat >/etc/condor/config.d/60-test; condor_reconfig'
    await n1_is_dedicated_to DedicatedScheduler@other
    user ap $LAUNCHER --submit --dry-run --slots 2 true >out 2>err
    expect_lines 1 '^queue 2$' out
    expect_no_message err
}

test_a_gang_shows_how_many_have_joined() {
    start --gang --slots 3 --submit-line 'requirements = ProcId < 2' true
    await_message "job $JOB: 2 of 3 joined"
    user ap condor_qedit "$JOB" Requirements true
    finish 0
}

test_a_gang_that_stays_incomplete_leaves_the_queue() {
    start --gang --slots 3 --join-timeout 3 --submit-line 'requirements = ProcId > 0' true
    await waiter_has_exited
    wait "$WAITER" && fail 'the status is 0'
    expect_lines 1 'without slot 0' err
}

test_a_kept_submit_file_runs_and_the_id_is_printed() {
    user ap $LAUNCHER --submit --dry-run --slots 2 -n 2 --submit-line 'output = out' \
        --submit-line 'log = log' echo kept >job.sub
    queue_is_empty
    submit_file job.sub
    await queue_is_empty
    expect_sorted out kept kept
    JOB=$(user ap $LAUNCHER --submit --slots 2 -n 2 --submit-line 'requst_memory = 9' echo direct 2>err)
    await queue_is_empty
    expect_sorted echo*".$JOB.out" direct direct
    expect_lines 1 'condor_submit says: .*requst_memory.* unused' err
}

test_a_line_that_condor_submit_rejects_is_reported() {
    local status=0
    user ap $LAUNCHER --submit --slots 2 --submit-line 'requirements = (' true 2>err || status=$?
    expect_equal $status 125
    expect_message 'condor_submit failed: .*Requirements'
}

test_much_binary_output_arrives_in_the_users_own_file_too() {
    head -c 20000000 /dev/urandom >data
    echo stale >mine
    chown 4000 mine
    start --slots 2 -n 1 --submit-line 'output = mine' cat data
    finish 0
    cmp out data
    cmp mine data
}

test_several_programs_share_a_working_directory_and_links_return_as_copies() {
    mkdir -p d/e
    echo first >d/e/f && echo second >in && ln -s e d/l
    chown -R 4000 .
    start --slots 2 --wdir d -n 1 \
        sh -c 'cat l/f; mkdir -p r/s; echo 1 >r/s/t; ln -s t r/s/u; ln -s s r/v; chmod 500 r/s' \
        : -n 1 cat ../in
    finish 0
    expect_sorted out first second
    expect_equal "$(cat d/r/s/{t,u} | xargs)" '1 1'
    expect_lines 1 'left out: d/r/v$' err
}

test_a_vanilla_job_with_parallel_scheduling_is_one_world() {
    has_dedicated_scheduler || skip 'this pool has no dedicated scheduler'
    local lines=(--submit-line 'universe = vanilla' --submit-line 'WantParallelScheduling = true')
    start --slots 3 "${lines[@]}" /share/bin/mpi_check.openmpi
    finish 0
    expect_lines 3 '^rank . of 3 .* ok$' out
    await queue_is_empty
    JOB=$(user ap $LAUNCHER --submit --slots 2 "${lines[@]}" --output local printenv PCL_RANK)
    await queue_is_empty
    expect_equal "$(cat "printenv.$JOB".{0,1}.out | xargs)" '0 1'
}

test_a_shared_directory_is_used_in_place() {
    echo 'echo $PWD' | script job
    start --slots 2 -n 2 --submit-line 'should_transfer_files = no' \
        --submit-line '+FileSystemDomain = TARGET.FileSystemDomain' \
        --submit-line 'requirements = TARGET.FileSystemDomain =!= ""' ./job
    finish 0
    expect_sorted out "$HERE" "$HERE"
}

test_a_hold_by_policy_ends_the_wait() {
    start --slots 2 --submit-line 'on_exit_hold = true' --submit-line 'on_exit_hold_reason = "too dear"' true
    finish 125
    expect_lines 1 "job $JOB is held, so it is being removed: too dear" err
}

test_an_input_that_vanishes_ends_the_wait() {
    touch input
    start --slots 2 --submit-line 'hold = true' cat input
    await_message 'submitted on hold'
    rm input
    user ap condor_release "$JOB"
    finish 125
    expect_lines 1 'being removed: .*input' err
}

test_a_hold_by_the_user_lasts_until_the_release() {
    script_waits_for_go
    start --slots 2 -n 2 ./job
    await has_lines 2 'is up' out
    user ap condor_hold -reason 'just a moment' "$JOB"
    await_message 'is held, and waits for condor_release: just a moment'
    touch go
    user ap condor_release "$JOB"
    finish 0
    expect_lines 2 'is done' out
}

test_removal_by_someone_else_ends_the_wait() {
    script_waits_for_go
    start --slots 2 -n 2 ./job
    await has_lines 2 'is up' out
    user ap condor_rm "$JOB.0"
    finish 125
    expect_lines 1 "job $JOB was removed: via condor_rm" err
}

# Prints how many starters have begun to shut down, as they do for an eviction.
count_shutdowns() {
    local node
    for node in "${NODES[@]}"; do pool sh "$node" sh -c 'cat /var/log/condor/StarterLog*'; done |
        grep -c 'ShutdownGraceful all jobs' || :
}

has_shutdowns() {
    (($(count_shutdowns) >= $1))
}

# HTCondor evicts a gang's procs one at a time, and the first eviction would end the other
# proc with 75.  The ranks therefore outlast the signal until both slots have been told.
test_the_output_starts_again_after_an_eviction() {
    local before
    script_waits_for_go
    script linger <<'END'
trap 'echo got SIGTERM; until [[ -e $HERE/vacated ]]; do sleep 0.1; done' TERM
./job
END
    start --slots 2 -n 2 ./linger
    await has_lines 2 'is up' out
    if has_dedicated_scheduler; then
        user ap condor_vacate_job "$JOB"
    else
        before=$(count_shutdowns)
        user ap condor_vacate_job "$JOB.0"
        await has_lines 2 'got SIGTERM' out
        user ap condor_vacate_job "$JOB.1"
        await has_shutdowns $((before + 2))
    fi
    touch vacated
    await_message 'runs again'
    await has_lines 4 'is up' out
    touch go
    finish 0
    expect_lines 2 'is done' out
}

test_a_gang_returns_the_files_of_all_attempts_after_an_eviction() {
    script job <<'END'
mkdir -p results
echo $PCL_RESTART >results/$PCL_RESTART.$PCL_RANK
echo "attempt $PCL_RESTART"
((PCL_RESTART > 0)) || sleep 600
END
    start --gang --slots 3 -n 3 --restarts 1 ./job
    await has_lines 3 'attempt 0' out
    user ap condor_vacate_job -fast "$JOB.2"
    finish 0
    expect_equal "$(uniq -c out | xargs)" '3 attempt 0 3 attempt 1'
    expect_equal "$(cat results/{0.0,1.0,1.1,1.2} | xargs)" '0 1 1 1'
}

test_a_failed_rank_and_a_killed_launcher_are_reported() {
    start --slots 2 -n 2 sh -c 'echo kept >"f$PCL_RANK"; test $PCL_RANK = 0 || kill -SEGV $$'
    finish 139
    expect_lines 1 'rank 1 .* was killed by SIGSEGV' err
    expect_equal "$(cat f1)" kept
    start --slots 1 sh -c 'kill -KILL $PPID'
    finish 137
    expect_lines 1 'slot 0 was killed by SIGKILL' err
}

test_a_killed_launcher_of_a_gang_leaves_the_output_whole() {
    script job <<'END'
echo "rank $PCL_RANK is up"
until [[ $PCL_RANK == 1 && -e $HERE/go ]]; do sleep 0.1; done
kill -KILL $PPID
END
    start --gang --slots 2 ./job
    await has_lines 2 'is up' out
    touch go
    finish 75
    expect_sorted out 'rank 0 is up' 'rank 1 is up'
    cmp out "job.$JOB.out"
}

test_a_python_program_gets_its_modules() {
    mkdir src
    echo 'FACTOR = int(open("factor").read())' >src/settings.py
    echo 7 >factor
    printf '%s\n' 'import os, settings' 'print(settings.FACTOR * int(os.environ["PCL_RANK"]))' >src/main.py
    chown -R 4000 .
    start --slots 2 python3 src/main.py
    finish 0
    expect_sorted out 0 7
    expect_lines 0 pycache err
    [[ ! -e src/__pycache__ ]]
}

test_a_closed_pipe_removes_the_job() {
    user ap bash -c "timeout $WAIT_LIMIT $LAUNCHER --submit --wait --slots 2 yes 2>err | head -n 1 >out
        echo \${PIPESTATUS[0]} >status"
    expect_equal "$(cat out status | xargs)" 'y 141'
}

test_sigterm_works_while_the_reader_is_stalled() {
    mkfifo pipe
    exec 3<>pipe
    user ap sh -c 'echo $$ >pid; exec "$@" >pipe 2>err' - $LAUNCHER --submit --wait --slots 2 \
        sh -c "head -c 1000000 /dev/zero; touch $HERE/full; sleep 600" &
    WAITER=$!
    await test -e full
    await read -r -t 0 -u 3
    signal_waiter TERM
    finish 143
}

test_a_hangup_leaves_the_job_running() {
    script_waits_for_go
    start --slots 2 -n 2 ./job
    await has_lines 2 'is up' out
    signal_waiter HUP
    finish 129
    touch go
    await has_lines 2 'is done' "job.$JOB.out"
}

test_the_status_is_found_without_the_log() {
    start --slots 2 --submit-line 'log = /dev/null' sh -c 'echo hello; exit 7'
    finish 7
    grep -q hello out
}

schedd_is_away() {
    ! user ap condor_q >/dev/null 2>&1
}

test_the_job_is_removed_once_the_schedd_is_back() {
    start --slots 2 --submit-line 'requirements = false' true
    UNDO+=('pool sh ap condor_on -schedd')
    pool sh ap condor_off -fast -schedd
    await schedd_is_away
    signal_waiter TERM
    await_message 'trying again'
    pool sh ap condor_on -schedd
    finish 143
}

test_the_wait_outlasts_a_restart_of_the_schedd() {
    start --slots 2 -n 2 --submit-line 'hold = true' echo hello
    UNDO+=('pool sh ap condor_on -schedd')
    pool sh ap condor_off -fast -schedd
    await schedd_is_away
    pool sh ap condor_on -schedd
    await user ap condor_release "$JOB"
    finish 0
    expect_sorted out hello hello
}

tap_main "$@"
