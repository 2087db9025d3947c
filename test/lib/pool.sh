# shellcheck shell=bash
# Helpers for tests on the pool that test/run has started.  The pool's
# /share/bin holds the launcher and the test programs, built on Debian 13.  Each
# test's directory is in /share, so the submit host sees it.  Jobs get their
# files by HTCondor's file transfer.

# shellcheck source=test/lib/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/tap.sh"

SUITE_PARENT=${POOL_STATE:?start the pool with test/run}/share
NODES=(n1 n2 n3)
# shellcheck disable=SC2034 # used by the test scripts
WAIT_FOR_ALL='+ParallelShutdownPolicy = "WAIT_FOR_ALL"'

pool() {
    "$TEST_DIR/pool/pool" "$@"
}

# user HOST COMMAND...: runs the command on HOST as the pool's ordinary user, in
# this test's directory.
user() {
    pool as "$1" env -C "$HERE" "${@:2}"
}

case_begin() {
    HERE=/share${PWD#"$SUITE_PARENT"}
    UNDO=()
    chmod 777 .
    umask 0
}

queue_is_empty() {
    [[ -z $(user ap condor_q -af ClusterId) ]]
}

# Succeeds if no process of the user and no file of the launcher is left on any
# execute host or in the spool directory.
pool_is_clean() {
    local node
    for node in "${NODES[@]}"; do
        [[ -z $(pool sh "$node" sh -c 'pgrep -u user -r D,R,S,T
            find /tmp /dev/shm /var/lib/condor/execute -name "pcl.*"') ]] || return
    done
    [[ -z $(pool sh ap find /var/spool/condor -name '.pmix_condor_launch*') ]]
}

case_check() {
    await queue_is_empty
    await pool_is_clean
    expect_equal "$(find . -name '.pmix_condor_launch*' -o -name 'pcl.*')" ''
}

case_end() {
    local command
    for command in "${UNDO[@]}"; do eval "$command" || :; done
    # A failed test shows the last events of its job.
    [[ ! -e log ]] || grep -aE '^0(0[14579]|1[23]|2[124]) ' log | cut -c 1-60 | tail -n 4 || :
    queue_is_empty || user ap sh -c 'condor_q -nobatch | grep " user "
        condor_status -claimed -af Name Activity | xargs
        grep -h "died\|abnormal" /var/log/condor/SchedLog /var/log/condor/MasterLog | tail -n 4; condor_rm -all'
}

# submit SLOTS ARGUMENTS [LINE...]: submits a parallel-universe job and sets JOB
# to its cluster id.  ARGUMENTS use HTCondor's quoting.  Each LINE is added to
# the submit file, where it may override a default or queue more slots.
submit() {
    rm -f log out err out.* err.*
    # shellcheck disable=SC2016
    printf '%s\n' 'universe = parallel' 'executable = /share/bin/pmix_condor_launch' \
        "arguments = \"$2\"" 'should_transfer_files = yes' "machine_count = $1" \
        'output = out.$(Node)' 'error = err.$(Node)' 'log = log' "${@:3}" queue >job.sub
    submit_file job.sub
}

# submit_gang PROCS ARGUMENTS [LINE...]: like submit, for a gang of vanilla jobs.
# All procs name the same files "out" and "err".  SPREAD is a LINE that puts
# consecutive procs on different hosts.
submit_gang() {
    rm -f log out err out.* err.*
    printf '%s\n' 'executable = /share/bin/pmix_condor_launch' "arguments = \"--gang $2\"" \
        'should_transfer_files = yes' '+WantIOProxy = true' 'output = out' 'error = err' \
        'log = log' "${@:3}" "queue $1" >job.sub
    submit_file job.sub
}

# shellcheck disable=SC2034 # used by the test scripts
SPREAD='requirements = Machine == strcat("n", ProcId % 3 + 1)'

# gang_ends: prints how each proc of JOB has left the queue, one line for each in
# the order of the procs: its exit status, "signal" or "removed".
gang_ends() {
    awk -F '[(.)]' -v job="$JOB" '$2 + 0 != job + 0 { next }
        /^009 / { print $3 + 0, "removed" }
        /^005 / { proc = $3 + 0; getline
            print proc, match($0, /return value [0-9]+/) ? substr($0, RSTART + 13, RLENGTH - 13) : "signal" }' log |
        sort -n | uniq | cut -d ' ' -f 2
}

# expect_gang_ends END...: waits until the queue is empty.  Each proc of JOB must
# have ended as gang_ends prints it.
expect_gang_ends() {
    await queue_is_empty
    expect_equal "$(gang_ends | xargs)" "$*"
}

# has_joined COUNT: succeeds if that many procs of JOB have joined its gang.
has_joined() {
    [[ $(user ap condor_q "$JOB.0" -af PclSlotsJoined) == "$1" ]]
}

# A LINE that keeps the procs with a number of at least MayRun idle.
# shellcheck disable=SC2034 # used by the test scripts
GATED='requirements = ProcId < MY.MayRun && Machine == strcat("n", ProcId % 3 + 1)'

# let_run COUNT: lets the first COUNT procs of a GATED gang run.
let_run() {
    user ap sh -c "condor_qedit $JOB MayRun $1 && condor_reschedule" >/dev/null
}

# has_started COUNT: succeeds if the log has that many starts of procs.
has_started() {
    has_lines "$1" '^001 ' log
}

submit_file() {
    # shellcheck disable=SC2034 # used by the test scripts
    JOB=$(user ap condor_submit -terse "$1" | cut -d . -f 1)
}

# job_hold: holds the parallel job JOB, and waits until it may be released.  The schedd logs
# the hold when the job's shadow has exited, and removes a job that was released before that.
job_hold() {
    user ap condor_hold "$JOB"
    await grep -q 'Job was held' log
}

# expect_exit STATUS [LOG]: waits for the job, which must exit with STATUS.
expect_exit() {
    await grep -qs 'Total Bytes Received By Job' "${2:-log}"
    expect_equal "$(sed -n '/Job terminated\.$/{n;s/.*) //p}' "${2:-log}")" \
        "Normal termination (return value $1)"
}

# script NAME: writes a bash script whose body is read from stdin.  In the
# script, $HERE is this test's directory, where ranks can leave results.
script() {
    { echo '#!/bin/bash' && echo "HERE=$HERE" && cat; } >"$1"
    chmod +x "$1"
}

slots_are_unclaimed() {
    [[ -z $(user ap condor_status -claimed -af Name) ]]
}

# HTCondor keeps the slots of a job with WantParallelScheduling (see docs/pools.md), and
# does not start such a job again if one of its claims has gone stale.
slots_release() {
    local node
    for node in "${NODES[@]}"; do pool sh "$node" condor_vacate; done
    await slots_are_unclaimed
}

has_record() {
    [[ -n $(pool sh ap find /var/spool/condor -name '.pmix_condor_launch*record') ]]
}

# firewall HOST RULE: applies an nftables rule to incoming packets until this
# test ends.
firewall() {
    UNDO+=("pool net $1 nft flush ruleset")
    pool net "$1" nft "add table inet test
        add chain inet test in { type filter hook input priority 0; }
        add rule inet test in $2"
}
