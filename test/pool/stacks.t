#!/bin/bash
# A deadlocked job under HTCondor: its owner finds the line of the odd rank from the
# access point, sees the same rank in --status, and gets the lines that the ranks did not flush.
# shellcheck source=test/lib/pool.sh
. "$(dirname "$0")/../lib/pool.sh"
# shellcheck source=test/lib/stacks.sh
. "$TEST_DIR/lib/stacks.sh"

stacks_show_deadlock() {
    user ap /share/bin/pmix_condor_launch --stacks "$JOB.0" >out.stacks
    shows_deadlock out.stacks "$@"
}

check_deadlock() {
    submit 7 "/share/bin/mpi_deadlock.$1 5 $HERE"
    await are_ready 7
    await stacks_show_deadlock 5 0-4,6
    user ap /share/bin/pmix_condor_launch --status "$JOB.0" --json >out.status
    expect_equal "$(jq -r '.ranks[5] | "slot \(.slot) on \(.host), process \(.pid)"' out.status)" \
        "$(grep -oP '^rank 5 \(\K[^)]*' out.stacks)"
    expect_equal "$(jq '[.ranks[] | select(.rss_bytes > 1e6 and .cpu_seconds > 0)], .output | length' \
        out.status | xargs)" '7 7'
    # SIGTERM ends the ranks without flushing anything.
    pool sh "$(grep -oP ' on \Kn[0-9]+' out.stacks)" kill "$(grep -oP 'process \K[0-9]+' out.stacks)"
    expect_exit 143
    expect_lines 7 '^rank [0-6] is about to wait$' out.0
}

test_the_odd_rank_of_open_mpi_is_found() {
    check_deadlock openmpi
}

test_the_odd_rank_of_mpich_is_found() {
    check_deadlock mpich
}

tap_main "$@"
