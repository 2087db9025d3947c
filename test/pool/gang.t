#!/bin/bash
# Gangs of vanilla jobs, on a pool that has no dedicated scheduler.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

test_two_gangs_run_both_mpis_from_one_directory() {
    local mpi
    for mpi in openmpi mpich; do
        submit_gang 3 "/share/bin/mpi_check.$mpi" "$SPREAD" "output = $mpi.out" \
            "error = $mpi.err" "log = $mpi.log"
    done
    await queue_is_empty
    for mpi in openmpi mpich; do
        expect_lines 6 'of 6 .* ok$' $mpi.out
        expect_lines 0 . $mpi.err
        expect_lines 3 'return value 0' $mpi.log
    done
}

tap_main "$@"
