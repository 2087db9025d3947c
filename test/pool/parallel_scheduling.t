#!/bin/bash
# Vanilla jobs that get the dedicated scheduler through WantParallelScheduling.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

PARALLEL=('universe = vanilla' 'WantParallelScheduling = true' 'output = out' 'error = err')
PROXY='+WantIOProxy = true'
SANDBOX='+JobRequiresSandbox = true'

is_running() {
    user ap /share/bin/pmix_condor_launch --status "$JOB" --json >status &&
        [[ $(jq -r .phase status) == running ]]
}

test_the_slots_are_one_world_with_one_output_and_one_directory() {
    script job <<'END'
mpirun /share/bin/mpi_check.openmpi
mpirun /share/bin/mpi_check.mpich
srun sh -c 'echo $_CONDOR_PROCNO/$_CONDOR_NPROCS >file.$PCL_RANK'
until [[ -e $HERE/go ]]; do sleep 0.1; done
exit 3
END
    slots_release
    UNDO+=(slots_release)
    submit 5 '--script job' "${PARALLEL[@]}" "$PROXY" "$SANDBOX" 'transfer_input_files = job'
    await is_running
    touch go
    expect_exit 3
    expect_lines 10 '^rank [0-4] of 5 .* ok$' out
    expect_equal "$(sort file.* | xargs)" '0/5 1/5 2/5 3/5 4/5'
}

test_the_lines_that_the_job_lacks_are_named() {
    UNDO+=(slots_release)
    submit 2 true "${PARALLEL[@]}" "$WAIT_FOR_ALL"
    expect_exit 125
    expect_message "add '.WantIOProxy = true' and '.JobRequiresSandbox = true' to the submit"
    submit 2 true "${PARALLEL[@]}" "$PROXY" 'transfer_output_files = result'
    expect_exit 125
    expect_message "add '.JobRequiresSandbox = true' to the submit"
}

tap_main "$@"
