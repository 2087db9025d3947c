# shellcheck shell=bash
# Helpers for the pool's tests of --restarts, which run test/programs/mpi_resume.c.

# shellcheck source=test/lib/pool.sh
. "$(dirname "${BASH_SOURCE[0]}")/pool.sh"

# resume_result RANKS STEPS: prints the last line of an undisturbed mpi_resume.
resume_result() {
    awk -v size="$1" -v steps="$2" 'BEGIN {
        for (rank = 0; rank < size; rank++) sum += value[rank] = rank + 1
        while (steps--) {
            last = sum; sum = 0
            for (rank = 0; rank < size; rank++) sum += value[rank] = (value[rank] * 31 + last) % 1000003
        }
        print "result", sum }'
}

# Writes ./waiter, a rank that saves its slot's files, and leaves "ready.ATTEMPT.SLOT" with its
# launcher's host and PID.  It prints the files that it found, and waits for "go.ATTEMPT".
write_waiter() {
    script waiter <<'END'
echo "attempt $PCL_RESTART finds" made.*
touch "made.$PCL_RESTART.$PCL_SLOT"
echo "$(uname -n) $PPID" >"$HERE/ready.$PCL_RESTART.$PCL_SLOT"
until [[ -e $HERE/go.$PCL_RESTART ]]; do sleep 0.05; done
END
}

# await_attempt ATTEMPT SLOTS
await_attempt() {
    local slot
    for ((slot = 0; slot < $2; slot++)); do await test -s "ready.$1.$slot"; done
}

# signal_launcher SIGNAL ATTEMPT SLOT
signal_launcher() {
    local host pid
    read -r host pid <"ready.$2.$3"
    pool sh "$host" kill "-$1" "$pid"
}

# vacate PROC [OPTION...]
vacate() {
    user ap condor_vacate_job "${@:2}" "$JOB.$1"
}
