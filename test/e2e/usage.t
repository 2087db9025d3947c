#!/bin/bash
# --usage, and the messages that name memory as the likely cause of a failure.
# shellcheck source=test/lib/placement.sh disable=SC2016
. "$(dirname "$0")/../lib/placement.sh"

USE=(/usr/bin/python3 "$TEST_DIR/programs/use_memory.py")
BLAME='memory is the likely cause, as the slot had used'

# expect_column SLOT COLUMN LOW HIGH: checks a number in the table of --usage.
expect_column() {
    awk -v slot="$1" -v column=$(($2 + 2)) -v low="$3" -v high="$4" \
        '$2 == "usage:" && $3 == slot { ok = $column >= low && $column <= high }
        END { exit !ok }' err || fail "column $2 of slot $1 is not from $3 to $4"
}

# has_used SLOT MIB: slot 0 has logged that the slot's peak has reached so much.
has_used() {
    awk -v slot="$1" -v least="$2" '/so far$/ && $4 == slot && $7 >= least { ok = 1 }
        END { exit !ok }' err.0
}

test_usage_shows_each_slot_and_suggests_a_request() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "a sanitizer adds to the launcher's memory"
    use_condor_slot 'Cpus = 2' 'Memory = 1000'
    launch 0 --slots 2 -n 2 --usage sh -c '[ $PCL_RANK = 0 ] || /usr/bin/python3 -c "if 1:
        import time
        memory = b\"x\" * (150 << 20)
        while time.process_time() < 0.5: pass"'
    expect_column 0 4 0 0.2
    expect_column 1 4 0.5 0.9
    expect_column 1 7 1000 1000
    expect_column 0 9 1 50
    expect_column 1 9 150 200
    expect_lines 1 'suggests request_memory = 256M$' err
}

test_ranks_add_up_but_shared_pages_count_once() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "a sanitizer adds to the launcher's memory"
    SHARED_FILE=/dev/shm/usage.$$ start 0 --slots 3 --per-slot 3 --oversubscribe --usage -v \
        bash -c 'kinds=(private shared fork); "$@" ${kinds[PCL_SLOT]} 100 go; :' - "${USE[@]}"
    await has_lines 9 ready out.0
    rm /dev/shm/usage.$$
    await has_used 0 270
    await has_used 2 270
    touch go
    finish 0
    mv err.0 err
    expect_column 0 8 270 380
    expect_column 1 8 100 180
    expect_column 2 8 270 400
}

test_a_killed_rank_is_put_down_to_memory_only_near_the_limit() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "a sanitizer adds to the launcher's memory"
    use_condor_slot 'Cpus = 1' 'Memory = 200'
    local die='import os, sys; memory = b"x" * (int(sys.argv[1]) << 20); os.kill(os.getpid(), int(sys.argv[2]))'
    launch 137 /usr/bin/python3 -c "$die" 190 9
    expect_message "killed by SIGKILL; $BLAME [0-9]* of its 200 MiB; raise request_memory$"
    launch 137 /usr/bin/python3 -c "$die" 100 9
    expect_message 'killed by SIGKILL .if it ran out of memory, raise request_memory.; ending'
    launch 139 /usr/bin/python3 -c "$die" 190 11
    expect_message 'killed by SIGSEGV; ending'
}

test_a_lost_slot_is_put_down_to_memory_only_near_the_limit() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "a sanitizer adds to the launcher's memory"
    local mib
    use_condor_slot 'Cpus = 1' 'Memory = 200'
    for mib in 190 100; do
        : >err.0
        start_slots 2 --usage -v sh -c '"$@" private $((PCL_SLOT * '$mib')) never' - "${USE[@]}"
        await has_used 1 $((mib == 190 ? 180 : 85)) # from 90% of the limit, a slot is near it
        kill -KILL "${PIDS[1]}"
        finish 137 1
        finish 75 0
        expect_lines $((mib == 190)) "slot 1 .* was lost: .*; $BLAME" err.0
        expect_lines 1 'usage: 1 .* lost ' err.0
    done
}

test_a_large_job_shows_its_extremes_and_folds_the_rest() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "a sanitizer adds to the launcher's memory"
    local rank='[ $PCL_SLOT != 37 ] || exec "$@"'
    launch 0 --slots 40 --per-slot 1 --usage sh -c "$rank" - "${USE[@]}" private 150
    expect_lines 15 'usage: ' err
    expect_column 37 8 150 200
    expect_lines 1 'usage: 28 others .* s .*% .* MiB$' err
    launch 0 --slots 40 --per-slot 1 --usage -v true
    expect_lines 40 'usage: [0-9]* .* MiB$' err
}

test_a_script_and_its_steps_count_even_if_the_job_fails() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "a sanitizer adds to the launcher's memory"
    use_condor_slot 'Cpus = 1' 'Memory = 1000'
    printf '%s\n' '#!/bin/sh' '"$@" 60' 'srun -N 1 -n 1 -r 1 "$@" 120' 'kill -KILL $$' >job
    chmod +x job
    launch 137 --slots 2 --usage --script ./job "${USE[@]}" private
    expect_column 0 9 60 100
    expect_column 1 9 120 160
    expect_lines 1 'script was killed by SIGKILL .if it ran out of memory' err
}

test_a_slot_that_is_evicted_beyond_its_limit_is_put_down_to_memory() {
    use_condor_slot 'Cpus = 1' 'Memory = 100'
    start_slots 2 --usage -v sh -c '"$@" private $((PCL_SLOT * 150)) never' - "${USE[@]}"
    await has_used 1 101
    kill -TERM "${PIDS[1]}"
    finish 75
    expect_lines 1 "slot 1 .* was evicted or terminated .SIGTERM.; $BLAME" err.0
}

# The rank counts a kill in the group as the kernel would.
test_a_kill_that_the_control_group_counted_is_put_down_to_memory() {
    local rank='echo "oom_kill $0" | tee group/memory.{oom_control,events} >/dev/null; kill -KILL $$'
    use_memory_group 300
    echo 'oom_kill 1' | tee group/memory.{oom_control,events}
    launch 137 -n 1 bash -c "$rank" 1
    expect_message 'if it ran out of memory'
    launch 137 -n 1 bash -c "$rank" 2
    expect_message "$BLAME 300 of its 300 MiB; raise the limit of its control group"
    use_condor_slot 'Cpus = 1' 'Memory = 300'
    launch 137 --usage bash -c "$rank" 3
    expect_lines 1 "$BLAME 300 of its 300 MiB; raise request_memory" err
    expect_lines 1 'suggests request_memory = 384M or more' err
}

tap_main "$@"
