#!/bin/bash
# How slots find slot 0 through a rendezvous directory and join the mesh;
# missing and mismatched slots; --ports and --timing.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

RECORD=rendezvous/pmix_condor_launch.record

test_no_rank_starts_until_the_last_slot_arrives() {
    local command=(sh -c 'echo $PCL_RANK $(ls last)')
    start_slot 2 3 "${command[@]}"
    start_slot 0 3 --per-slot 1 "${command[@]}"
    await has_links 1 2
    touch last
    start_slot 1 3 "${command[@]}"
    finish 0
    expect_sorted out.0 {0,1,2}' last'
    expect_equal "$(ls -A rendezvous)" ''
}

test_slots_without_ranks_run_until_the_job_ends() {
    launch 0 --slots 20 -n 2 pmix_client fence
    expect_sorted out {0,1}' ok'
    start_slots 3 -n 1 sh -c 'exit 9'
    finish 9
}

test_slot_0_exits_last() {
    write_sleeper
    start_slots 18 ./sleeper
    await has_lines 18 ready out.0
    touch go
    local others=("${PIDS[@]:1}") pid
    finish 0 0
    for pid in "${others[@]}"; do
        [[ ! -e /proc/$pid/exe ]] || fail "$pid outlived slot 0"
    done
    finish 0
}

test_the_mesh_is_a_tree() {
    write_sleeper
    start_slots 20 ./sleeper
    await has_lines 20 ready out.0
    await has_links 8 0
    touch go
    finish 0
}

test_a_slot_retries_after_reading_a_stale_record() {
    start_slot 0 2 true
    await test -s $RECORD
    kill -KILL "${PIDS[0]}"
    finish 137
    start_slot 1 2 echo again
    await test -s rendezvous/pmix_condor_launch.connect_error
    start_slot 0 2 -n 2 echo again
    finish 0
    expect_sorted out.0 again again
    expect_equal "$(ls -A rendezvous)" ''
}

test_a_script_may_launch_several_times() {
    local slot step
    for slot in 0 1 2; do
        for step in 1 2 3 4 5; do
            launcher --slot $slot/3 --rendezvous rendezvous -n 3 echo "step $step"
        done >out.$slot 2>err.$slot &
        PIDS[slot]=$!
    done
    finish 0
    expect_equal "$(uniq -c out.0 | xargs)" "$(echo '3 step '{1,2,3,4,5})"
    [[ ! -s err.0 ]]
}

test_arguments_that_differ_get_a_notice() {
    start_slot 0 2 -n 2 echo a
    start_slot 1 2 echo b
    finish 0
    expect_sorted out.0 a b
    expect_message "slots 0 and 1 .* different arguments" err.0
}

test_a_missing_slot_is_named() {
    start_slot 2 4 true
    start_slot 0 4 --join-timeout 6 true
    finish 75
    expect_message "slots 1,3 of 4 did not join within 6 s.*--local" err.0
    expect_equal "$(ls -A rendezvous)" ''
    launch 75 --slot 1/2 --rendezvous rendezvous --join-timeout 0.2 true
    expect_message "slot 1 could not join the job within 0.2 s; slot 0 has not"
}

test_a_duplicate_or_mismatched_slot_is_refused() {
    start_slot 0 3 -v -n 3 echo x
    start_slot 1 3 echo x
    await grep -qs 'slot 1 .* has joined' err.0
    # In the same session, a second launcher of a slot would wait for its turn.
    local launcher=("${LAUNCHER[@]}")
    LAUNCHER=(setsid -w bash -c '"$@"; exit' - "${launcher[@]}")
    launch 125 --slot 1/3 --rendezvous rendezvous true
    expect_message "already has a slot 1"
    launch 125 --slot 2/4 --rendezvous rendezvous true
    expect_message "slot 0 expects 3 slots, not 4"
    launch 125 --slot 0/3 --rendezvous rendezvous true
    expect_message "another job's slot 0 is using"
    LAUNCHER=("${launcher[@]}")
    start_slot 2 3 echo x
    finish 0
    expect_sorted out.0 x x x
}

test_too_few_ports_get_one_message() {
    start_slot 0 2 true
    await grep -qsx end $RECORD
    local port
    port=$(awk '$1 == "contact" { print $3 }' $RECORD)
    start_slot 1 2 true
    finish 0
    launch 125 --slots 18 --ports "$port-$port" true
    expect_message "no port from $port to $port is free"
}

test_ports_are_taken_from_the_range() {
    start_slot 0 2 true
    await test -s $RECORD
    local port
    port=$(awk '$1 == "contact" { print $3 }' $RECORD)
    launch 125 --slots 2 --ports "$port-$port" true
    expect_message "no port from $port to $port is free"
    start_slot 1 2 true
    finish 0
    start_slot 0 2 --ports "$port-$port" true
    await grep -qs "^contact [^ ]* $port\\b" $RECORD
    start_slot 1 2 true
    finish 0
}

test_timing_names_the_phases_and_counts_the_traffic() {
    launch 3 --slots 3 --timing sh -c 'exit 3'
    expect_equal "$(sed -n 's/^.*timing: \([a-z ]*[a-z]\) *[0-9.]* ms (ended at [0-9.]* ms)$/\1/p' err | paste -s -d ,)" \
        'rendezvous,join,discovery,preparation,run,cleanup'
    expect_lines 1 'slot 0 sent [1-9][0-9]+ messages .* polls by the other slots: ([2-9]|[1-9][0-9]+)$' err
    expect_lines 1 'exited with status 3' err
}

test_hundreds_of_slots_need_few_descriptors() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under sanitizers and valgrind"
    LAUNCHER=(prlimit --nofile=256 "${LAUNCHER[@]}")
    launch 0 --slots 300 --per-slot 1 --separate-slots pmix_bench 1 16
    expect_lines 0 . err
}

tap_main "$@"
