#!/bin/bash
# The tests do not depend on the ignored and blocked signals that they inherit.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# Options of env that imitate nohup, a shell's background job, some daemons, and
# the worst cases.
INHERITED=(--ignore-signal=HUP '--ignore-signal=INT,QUIT' '--ignore-signal=PIPE,CHLD'
    --ignore-signal --block-signal '--ignore-signal=HUP --block-signal')

# write_test_script: makes inner.t, with one test whose body is read from stdin.
write_test_script() {
    env --default-signal true || skip "env cannot reset signals"
    printf '%s\n' '#!/bin/bash' ". '$TEST_DIR/lib/e2e.sh'" "OUTER='$PWD'" \
        'test_inner() {' "$(cat)" '}' 'tap_main "$@"' >inner.t
    chmod +x inner.t
}

# expect_default_signals FILE: FILE is a copy of /proc/PID/status.  The mask
# leaves out the real-time signals, of which the C library keeps two for itself.
expect_default_signals() {
    local field mask
    for field in SigIgn SigBlk; do
        mask=$(sed -n "s/^$field:\t//p" "$1")
        expect_equal "$field $((16#$mask & 0x7fffffff))" "$field 0"
    done
}

test_a_test_script_starts_with_default_signals() {
    local options
    write_test_script <<<'cat /proc/self/status >"$OUTER/status"'
    for options in "${INHERITED[@]}"; do
        # shellcheck disable=SC2086
        env $options ./inner.t >out
        expect_sorted out 1..1 'ok 1 - inner'
        expect_default_signals status
        rm status
    done
}

test_a_wrapped_command_has_default_signals_and_keeps_its_input_and_status() {
    local options status
    env --default-signal true || skip "env cannot reset signals"
    for options in "${INHERITED[@]}"; do
        status=0
        # shellcheck disable=SC2086
        env $options "$TEST_DIR/lib/default-signals" cat - /proc/self/status absent \
            <<<input >out 2>err || status=$?
        expect_equal "$status $(head -n 1 out)" '1 input'
        expect_default_signals out
    done
}

test_the_test_of_sighup_passes_under_nohup() {
    env --default-signal true || skip "env cannot reset signals"
    nohup "$TEST_DIR/e2e/signals.t" test_a_signal_to_every_launcher_reaches_each_rank_once >out
    expect_lines 1 '^ok 1 ' out
}

# Starts inner.t under nohup as PIDS[0], which leads a process group as a job of
# an interactive shell does.  Its test waits for a file named "go".
start_under_nohup() {
    write_test_script <<<'echo $$ >"$OUTER/script"; await test -e "$OUTER/go"'
    PCL_TEST_MARK=$CASE setsid nohup ./inner.t >out &
    PIDS[0]=$!
    await test -s script
}

test_a_test_script_under_nohup_survives_a_hangup() {
    start_under_nohup
    kill -HUP -- "-${PIDS[0]}"
    touch go
    finish 0
    expect_sorted out 1..1 'ok 1 - inner'
}

test_a_test_script_under_nohup_can_be_terminated() {
    start_under_nohup
    kill -TERM "${PIDS[0]}"
    finish 143
    has_exited "$(<script)"
}

tap_main "$@"
