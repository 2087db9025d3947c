#!/bin/bash
# Forwarding of the ranks' stdin, stdout and stderr.  No output may be lost, and
# lines of different ranks may not be mixed, even with a slow or blocked reader.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# check_lines WIDTH: checks that the lines on stdin have the form "RANK NUMBER
# PADDING" and are in order for each rank.  Prints the number of lines.
check_lines() {
    awk -v width="$1" 'NF != 3 || $2 != ++seen[$1] || length($3) != width { exit 1 }
        END { print NR }'
}

# write_printer LINES WIDTH: writes ./printer, which prints such lines.  Its
# output is block-buffered, so a write may end in the middle of a line.
write_printer() {
    cat >printer <<END
#!/bin/sh
seq -f "\$PCL_RANK %.0f $(printf "%0$2d" 0)" $1
END
    chmod +x printer
}

test_lines_arrive_whole_and_in_order() {
    write_printer 20000 100
    launch 0 --slots 18 -n 12 ./printer
    expect_equal "$(check_lines 100 <out)" 240000
}

test_stdout_and_stderr_stay_separate_and_can_share_a_pipe() {
    launch 0 --slots 2 -n 2 --label sh -c 'echo out; echo err >&2'
    expect_sorted out '['{0,1}'] out'
    expect_sorted err '['{0,1}'] err'
    write_printer 20000 100
    expect_equal "$(launcher --slots 2 -n 4 sh -c './printer >&$((1 + PCL_RANK % 2))' 2>&1 |
        check_lines 100)" 80000
}

test_output_local_keeps_output_in_each_slot() {
    start_slots 2 --output local --label printenv PCL_SLOT
    finish 0
    expect_sorted out.0 '[0] 0'
    expect_sorted out.1 '[1] 1'
}

test_binary_output_is_unchanged() {
    head -c 3000000 /dev/urandom >data
    launch 0 --slots 2 -n 2 sh -c '[ $PCL_RANK = 0 ] || cat data'
    cmp data out
    launch 0 --slots 3 -n 3 cat data
    expect_equal "$(wc -c <out)" 9000000
}

test_a_last_line_needs_no_newline() {
    launch 0 --slots 2 -n 2 sh -c '[ $PCL_RANK = 0 ] || printf tail'
    expect_equal "$(od -An -c out | tr -d ' ')" tail
    launch 0 --slots 3 -n 3 printf tail
    expect_sorted out tail tail tail
}

test_lines_of_10_mb_arrive_whole() {
    launch 0 --slots 3 -n 4 sh -c 'echo short; head -c 10000000 /dev/zero | tr "\0" $PCL_RANK; echo'
    expect_equal "$(wc -c <out)" 40000028
    tr -s 0-9 <out >squeezed
    expect_sorted squeezed 0 1 2 3 short short short short
}

test_a_prompt_without_a_newline_is_shown_before_input_is_read() {
    mkfifo keys
    launcher --slots 2 -n 2 sh -c '[ $PCL_RANK = 0 ] || exit 0
        printf "Name? "; read name; echo "Hello $name"' <keys >out 2>err &
    PIDS[0]=$!
    exec 3>keys
    await grep -q 'Name? ' out
    echo you >&3
    finish 0
    expect_sorted out 'Name? Hello you'
}

test_stdin_reaches_only_rank_0_and_is_unchanged() {
    head -c 5000000 /dev/urandom | tee data |
        launcher --slots 2 -n 3 sh -c 'cat >got.$PCL_RANK'
    cmp data got.0
    [[ -e got.1 && ! -s got.1 && -e got.2 && ! -s got.2 ]]
}

test_rank_0_can_read_a_terminal() {
    command -v script >/dev/null || skip "no script(1)"
    echo typed | PCL_TEST_MARK=$CASE timeout "$WAIT_LIMIT" script -qec \
        "pmix_condor_launch --slots 2 -n 1 sh -c 'read x; echo got \$x'" /dev/null >out
    expect_lines 1 'got typed' out
}

test_a_closed_output_pipe_ends_the_job_without_a_message() {
    { launcher --slots 3 -n 3 yes 2>err || echo $? >status; } | head -n 1 >out
    expect_sorted out y
    expect_sorted status 141
    [[ ! -s err ]]
}

test_a_full_disk_is_an_error() {
    local status=0
    launcher --slots 2 -n 2 echo x >/dev/full 2>err || status=$?
    expect_equal $status 125
    expect_message "cannot write to stdout: No space left on device; free some"
}

peak_kb() {
    awk '$1 == "VmHWM:" { print $2 }' "/proc/$1/status"
}

test_a_gigabyte_to_a_slow_reader_takes_little_memory() {
    # Sanitizers keep freed memory, and are too slow for a whole gigabyte.
    local lines=62500 limit_kb=16384 slot before=()
    if [[ ${PCL_TEST_INSTRUMENTED:-} ]]; then lines=2000 limit_kb=$((1 << 30)); fi
    write_printer $lines 1000
    mkfifo out.0
    start_slots 4 --per-slot 4 sh -c 'echo $$ >rank.$PCL_RANK
        until [ -e go ]; do sleep 0.05; done
        ./printer; echo $PCL_RANK >>sent
        until [ -e end ]; do sleep 0.05; done'
    exec 3<out.0
    await test -s rank.3 -a -s rank.7 -a -s rank.11 -a -s rank.15
    for slot in 0 1 2 3; do before[slot]=$(peak_kb "${PIDS[slot]}"); done
    touch go
    dd bs=4k status=none <&3 | check_lines 1000 >count &
    local reader=$!
    await has_lines 16 . sent
    for slot in 0 1 2 3; do
        (($(peak_kb "${PIDS[slot]}") - before[slot] <= limit_kb))
    done
    touch end
    finish 0
    wait $reader
    expect_sorted count $((16 * lines))
}

# Each rank prints "tick" on stderr after more than two peer timeouts have
# passed.
test_a_blocked_stdout_is_not_a_lost_slot() {
    write_printer 20000 100
    mkfifo out.0
    start_slots 3 --peer-timeout 4 sh -c '(sleep 9; echo tick >&2) & ./printer; touch sent; wait'
    exec 3<out.0
    await has_lines 3 tick err.0
    [[ ! -e sent ]] || fail "no back-pressure"
    expect_equal "$(check_lines 100 <&3)" 60000
    finish 0
}

test_the_timeout_ends_a_job_whose_stdout_is_blocked() {
    mkfifo out.0
    start_slots 2 --timeout 3 yes
    exec 3<out.0
    finish 124
    expect_lines 1 'the --timeout of 3 s ran out' err.0
    expect_lines 1 'dropped the rest of its stdout' err.0
}

tap_main "$@"
