#!/bin/bash
# --usage and PclPeakMemory under HTCondor.  The pool must have partitionable slots,
# which get the memory that the job asks for.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# has_peak COMMAND LOW HIGH: condor_q or condor_history shows a peak in that range.
has_peak() {
    local peak
    peak=$(user ap "$1" "$JOB" -af PclPeakMemory)
    [[ $peak == [0-9]* ]] && ((peak >= $2 && peak <= $3))
}

# write_rank MIB: rank 1 uses so much memory, and the others use none.
write_rank() {
    script rank <<END
[[ \$PCL_RANK == 1 ]] || exit 0
echo \$(uname -n) \$PPID >\$HERE/launcher
exec python3 /share/src/test/programs/use_memory.py private $1 \$HERE/go
END
}

test_usage_compares_each_slot_with_its_request() {
    write_rank 150
    submit 2 "--usage $HERE/rank" 'request_memory = 512'
    await has_peak condor_q 140 200
    touch go
    expect_exit 0
    expect_lines 1 'usage: 0 +n[1-3] +1 .* s .*% +512 MiB +[0-9]{1,2} MiB$' err.0
    expect_lines 1 'usage: 1 +n[1-3] +1 .* s .*% +512 MiB +1[5-9][0-9] MiB$' err.0
    expect_lines 1 'suggests request_memory = 256M$' err.0
}

# With cgroup v2, the kernel kills the launcher of a slot that runs out of memory.
test_a_slot_that_is_lost_near_its_limit_is_put_down_to_memory() {
    local host pid
    write_rank 500
    submit 2 "$HERE/rank" 'request_memory = 512'
    await has_peak condor_q 461 600
    read -r host pid <launcher
    pool sh "$host" kill -KILL "$pid"
    expect_exit 75
    expect_lines 1 'slot 1 .* was lost: .*memory is the likely cause.* 512 MiB; raise request_memory' err.0
    expect_lines 0 'usage: ' err.0
    await has_peak condor_history 461 600
}

tap_main "$@"
