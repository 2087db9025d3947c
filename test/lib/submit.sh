# shellcheck shell=bash
# Helpers for the tests of --submit, which run on a pool with static slots, with or
# without a dedicated scheduler.

# shellcheck source=test/lib/pool.sh
. "$(dirname "${BASH_SOURCE[0]}")/pool.sh"

LAUNCHER=/share/bin/pmix_condor_launch

has_dedicated_scheduler() {
    [[ $(user ap condor_status -af DedicatedScheduler) == *@ap* ]]
}

# start ARGUMENT...: starts "--submit --wait" with its output in out and err, and
# sets JOB.  The launcher's PID on the access point is in the file pid.
start() {
    rm -f out err
    # shellcheck disable=SC2016
    user ap sh -c 'echo $$ >pid; exec "$@"' - $LAUNCHER --submit --wait "$@" >out 2>err &
    WAITER=$!
    await_message 'submitted job'
    # shellcheck disable=SC2034 # used by the test scripts
    JOB=$(sed -n 's/.*submitted job \([0-9]*\),.*/\1/p' err)
}

has_message() {
    grep -qsE "^pmix_condor_launch: .*$1" err
}

has_message_or_has_exited() {
    has_message "$1" || waiter_has_exited
}

await_message() {
    await has_message_or_has_exited "$1"
    has_message "$1" || fail "the launcher has exited without the message '$1'"
}

waiter_has_exited() {
    ! kill -0 "$WAITER" 2>/dev/null
}

# finish STATUS: the launcher that start has started must exit with STATUS.
finish() {
    local status=0
    await waiter_has_exited
    wait "$WAITER" || status=$?
    expect_equal "$status" "$1"
}

signal_waiter() {
    user ap sh -c "kill -$1 $(<pid)"
}

# Writes the script "job", whose ranks print a line and then wait for the file "go".
# The line differs between runs, since --wait may not repeat output that is the same.
script_waits_for_go() {
    script job <<'END'
echo "rank $PCL_RANK is up as process $$"
until [[ -e $HERE/go ]]; do sleep 0.1; done
echo "rank $PCL_RANK is done"
END
}
