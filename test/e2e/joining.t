#!/bin/bash
# Slots that come late, launches that overlap, and a rendezvous that stalls.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

export PCL_RENDEZVOUS_ID=job
RECORD=rendezvous/pmix_condor_launch.job.record

expect_no_notes() {
    expect_equal "$(ls -A rendezvous)" ''
}

# start_script I SCRIPT: run SCRIPT as slot I of 2, in a session of its own.  Its
# word "run" stands for the launcher.
start_script() {
    PCL_TEST_MARK=$CASE setsid "$TEST_DIR/lib/default-signals" bash -c \
        "${2//run/${LAUNCHER[*]} --slot $1/2 --rendezvous $PWD/rendezvous --per-slot 1}" \
        >"out.$1" 2>"err.$1" &
    PIDS[$1]=$!
}

# A world whose slots have different words prints a line with both.
write_pair() {
    cat >pair <<'END'
#!/bin/bash
echo "$PMIX_NAMESPACE ${1:-$WORD}"
[[ -z ${PROGRAM:-} ]] || exec "$PROGRAM" >/dev/null
END
    chmod +x pair
}

# expect_worlds WORDS...: the words of each world's ranks, in sorted order
expect_worlds() {
    sort out.0 | awk '{ words[$1] = words[$1] $2 } END { for (w in words) print words[w] }' >worlds
    expect_sorted worlds "$@"
    expect_no_notes
}

test_late_slots_leave_with_the_status_of_the_failed_job() {
    start_slot 0 4 touch started
    start_slot 1 4 touch started
    await has_links 1 0
    kill -TERM "${PIDS[0]}"
    finish 143
    if grep -ra secret rendezvous; then fail "the secret is still there"; fi
    start_slot 2 4 touch started
    start_slot 3 4 touch started
    finish 143
    expect_message "the job failed before slot 2 had joined it: .*SIGTERM" err.2
    expect_no_notes
    [[ ! -e started ]]
}

test_a_late_slot_0_leaves_if_another_slot_has_given_up() {
    launch 75 --slot 1/2 --rendezvous rendezvous --join-timeout 0.1 true
    launch 75 --slot 0/2 --rendezvous rendezvous true
    expect_message "slot 1 could not join the job within 0.1 s"
    expect_no_notes
}

# Slot 1 of a new job has to outwait its own timeout, and is not told of a failure.
expect_new_job_to_wait() {
    launch 75 --slot 1/2 --rendezvous rendezvous --join-timeout 0.3 true
    expect_message "slot 1 could not join the job within"
}

test_a_job_with_another_id_ignores_a_failure() {
    launch 75 --slot 0/2 --rendezvous rendezvous --join-timeout 0.1 true
    PCL_RENDEZVOUS_ID=next expect_new_job_to_wait
    PCL_RENDEZVOUS_ID=a/b launch 125 --slot 0/2 --rendezvous rendezvous true
    expect_message "PCL_RENDEZVOUS_ID cannot be part of a file name"
}

test_a_job_without_an_id_leaves_nothing_for_the_next() {
    unset PCL_RENDEZVOUS_ID
    launch 75 --slot 0/2 --rendezvous rendezvous --join-timeout 0.1 true
    expect_no_notes
    expect_new_job_to_wait
    expect_no_notes
}

test_a_requeued_slurm_job_ignores_its_earlier_failure() {
    export SLURM_JOB_ID=7 SLURM_JOB_NUM_NODES=2 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 \
        SLURM_SUBMIT_DIR=$PWD/rendezvous
    SLURM_PROCID=0 launch 75 --join-timeout 0.1 true
    SLURM_PROCID=1 SLURM_RESTART_COUNT=1 launch 75 --join-timeout 0.3 true
    expect_message "slot 1 could not join the job within"
    SLURM_PROCID=1 launch 75 true
    expect_message "the job failed before slot 1 had joined it: slot 1 of 2 did not join"
}

test_a_late_slot_fails_its_first_launch_and_joins_the_second() {
    start_script 0 'run --join-timeout 0.1 echo first; run echo second'
    await test -s err.0
    await eval 'ls rendezvous | grep -q failed && test -s $RECORD'
    start_script 1 'run echo first; echo $?; run echo second'
    finish 0
    expect_sorted out.0 second second
    expect_sorted out.1 75
    expect_no_notes
}

test_a_slot_that_has_given_up_is_not_expected_again() {
    start_slot 0 2 true
    await test -s $RECORD
    kill -STOP "${PIDS[0]}"
    start_slot 1 2 true
    await has_links 1 1
    kill -TERM "${PIDS[1]}"
    finish 75 1
    kill -TERM "${PIDS[0]}"
    kill -CONT "${PIDS[0]}"
    finish 143
    expect_no_notes
}

# In slot 1 the launch that was started first is the slower to reach the launcher.
check_launches_at_once() {
    build_mpi "$1" mpi_check
    write_pair
    export PROGRAM=./mpi_check
    start_script 0 'WORD=a run ./pair & WORD=b run ./pair & wait'
    await test -s $RECORD
    start_script 1 '(for ((i = 0; i < 30000; i++)); do :; done; WORD=a exec run ./pair) &
        WORD=b run ./pair & wait'
    finish 0
    expect_worlds aa bb
    expect_no_message err.0
}

test_open_mpi_launches_of_one_command_are_matched_in_the_scripts_order() {
    check_launches_at_once openmpi
}

test_mpich_launches_of_one_command_are_matched_in_the_scripts_order() {
    check_launches_at_once mpich
}

test_a_launcher_that_replaces_its_script_waits_for_the_earlier_launch() {
    write_pair
    start_script 0 'WORD=a run ./pair & WORD=b run ./pair & wait'
    await test -s $RECORD
    start_script 1 '(for ((i = 0; i < 30000; i++)); do :; done; WORD=a exec run ./pair) &
        WORD=b exec run ./pair'
    finish 0
    expect_worlds aa bb
}

test_launches_in_opposite_orders_are_matched_by_their_commands() {
    write_pair
    start_script 1 'run ./pair b & run ./pair a & touch both; wait'
    await test -e both
    start_script 0 'run ./pair a & run ./pair b & wait'
    finish 0
    expect_worlds aa bb
}

# The pause only gives slot 1's first launcher the time to join the wrong launch.
test_a_launcher_waits_for_the_queued_launch_that_has_its_command() {
    write_pair
    start_script 0 'run ./pair a & run ./pair b & wait'
    await eval 'test -s $RECORD && ls rendezvous | grep -q queued'
    start_script 1 'run ./pair b; exit'
    local first=${PIDS[1]}
    sleep 0.5
    start_script 1 'run ./pair a; exit'
    PIDS[2]=$first
    finish 0
    expect_worlds aa bb
}

# check_delayed_launches FIRST SECOND: each slot delays a different one of the two
# commands, for longer than a launcher waits if its script is idle.
check_delayed_launches() {
    write_pair
    mkdir a b
    start_script 0 "($1) & (sleep 2.5; $2) & wait"
    start_script 1 "(sleep 2.5; $1) & ($2) & wait"
    finish 0
    expect_worlds aa bb
}

test_delayed_launches_are_matched_by_their_arguments() {
    check_delayed_launches 'run ./pair a' 'run ./pair b'
}

test_delayed_launches_are_matched_by_their_variables() {
    check_delayed_launches 'WORD=a run ./pair' 'WORD=b run ./pair'
}

test_delayed_launches_are_matched_by_their_directories() {
    local command='run sh -c "../pair \${PWD##*/}"'
    check_delayed_launches "cd a; $command" "cd b; $command"
}

# Make gives its second command a pipe as input, and runs another shell than bash.
test_delayed_launches_of_make_are_matched() {
    write_pair
    local head=$'all: a b\na b:\n\t@test $@ = '
    local tail=' || sleep 1.5; WORD=$@ run ./pair'
    unset MAKEFLAGS
    start_script 0 "echo '${head}a$tail' >0.mk; make -s -j2 -f 0.mk; exit"
    start_script 1 "echo '${head}b$tail' >1.mk; make -s -j2 -f 1.mk; exit"
    finish 0
    expect_worlds aa bb
}

test_delayed_launches_of_a_thread_pool_are_matched() {
    write_pair
    cat >pool.py <<'END'
import concurrent.futures, subprocess, sys, time

def launch(word):
    time.sleep(0.3 * (word == sys.argv[1]))
    subprocess.check_call(sys.argv[2:] + ["./pair", word])

list(concurrent.futures.ThreadPoolExecutor(2).map(launch, "ab"))
END
    start_script 0 'python3 pool.py a run'
    start_script 1 'python3 pool.py b run'
    finish 0
    expect_worlds aa bb
}

# check_launches_start_soon SCRIPT WORDS...: the slots set different variables.  The
# limit is less than the time for which a launcher waits for a better match.
check_launches_start_soon() {
    write_pair
    start_script 0 "export NODE=0; $1"
    start_script 1 "export NODE=1; $1"
    WAIT_LIMIT=20 await has_lines $((2 * ($# - 1))) . out.0
    finish 0
    expect_worlds "${@:2}"
}

MONITOR='(until [[ -e ended.$NODE ]]; do sleep 0.1; done) &'

test_a_monitor_does_not_delay_slots_that_differ() {
    check_launches_start_soon \
        "$MONITOR run ./pair a; run ./pair b & wait \$!; touch ended.\$NODE; wait" aa bb
}

# A launcher that has not yet shown what it is gets more time than this timeout.
test_a_launcher_of_one_slot_does_not_delay_another() {
    check_launches_start_soon "${LAUNCHER[*]} --local -n 1 sleep 1000 &
        run --join-timeout 4 ./pair a; status=\$?; kill \$!; wait; exit \$status" aa
}

test_a_subshell_that_waits_for_its_launcher_does_not_delay_another() {
    check_launches_start_soon '(run ./pair a; :) & (run ./pair b; :) & wait' aa bb
}

test_the_wait_for_a_better_match_ends_before_the_join_timeout() {
    check_launches_start_soon \
        "run --join-timeout 10 ./pair a & job=\$!; $MONITOR wait \$job; touch ended.\$NODE; wait" aa
}

# Slot 1's shell gives no sign that it will start another launcher.  The pause is longer
# than an idle worker's thread lasts, which must not take the first launcher's mark along.
test_a_launch_whose_place_was_taken_is_refused() {
    write_sleeper
    mkfifo gate
    start_script 0 'WORD=a run ./sleeper & read -r <gate; WORD=b run ./sleeper
        echo $? >status.0; wait'
    start_script 1 'WORD=b run ./sleeper & read -r <gate; WORD=a run ./sleeper
        echo $? >status.1; wait'
    await grep -q 'ready 1' out.0
    sleep 2
    : >gate
    await test -s status.0 -a -s status.1
    touch go
    finish 0
    expect_equal "$(cat status.[01] | xargs)" '125 125'
    expect_message "slot 1 started two launches in another order than slot 0" err.0
    expect_no_notes
}

test_launches_at_once_may_have_other_arguments_in_each_slot() {
    write_pair
    start_script 0 'run ./pair a & run ./pair b & wait'
    start_script 1 'run ./pair A & run ./pair B & wait'
    finish 0
    expect_worlds Aa Bb
}

# A stopped launcher's port stands in for a chirp server that never answers.
test_a_stalled_rendezvous_delays_no_deadline() {
    start 2 --slot 0/2 --rendezvous rendezvous true
    await grep -qsx end $RECORD
    kill -STOP "${PIDS[2]}"
    awk '$1 == "contact" { print "127.0.0.1", $3, "cookie" }' $RECORD >chirp.config
    export _CONDOR_NPROCS=2 _CONDOR_REMOTE_SPOOL_DIR=/spool _CONDOR_BIN=$PWD \
        _CONDOR_CHIRP_CONFIG=$PWD/chirp.config
    _CONDOR_PROCNO=0 start 0 --join-timeout 0.1 true
    _CONDOR_PROCNO=1 start 1 --join-timeout 0.1 true
    # This is less than the time for which a chirp request blocks.
    WAIT_LIMIT=15 await grep -qs "slot 0 has yet to publish its address" err.0
    WAIT_LIMIT=15 await grep -qs "slot 1 could not join the job" err.1
    kill -KILL "${PIDS[2]}"
    finish 137 2
    finish 75
}

tap_main "$@"
