#!/bin/bash
# The notices that the launcher prints after waiting 60 seconds for a slot or a
# fence.  One test runs all cases at once, so that it takes only one minute.
# shellcheck source=test/lib/e2e.sh
. "$(dirname "$0")/../lib/e2e.sh"

test_a_long_wait_prints_a_notice_and_the_job_continues() {
    WAIT_LIMIT=150
    start_slot 0 3 -n 3 echo x
    start_slot 2 3 echo x
    start 8 --slots 3 -n 3 --separate-slots pmix_client stall 1
    # shellcheck disable=SC2016
    start 9 --slots 2 -n 2 sh -c '[ $PCL_RANK = 1 ] && exec sleep 1000; exec pmix_client fence'
    await test -s err.0 -a -s err.8 -a -s err.9
    expect_message "still waiting for slot 1 of 3 after 60 s.*--local" err.0
    expect_message "has waited 60 s for rank 1 \\(slot 1 on $HOST\\)$" err.8
    expect_message "has waited 60 s for rank 1 .* never called MPI_Init" err.9
    start_slot 1 3 echo x
    finish 0 0 1 2
    expect_sorted out.0 x x x
    kill "${PIDS[@]}"
    finish 143
}

tap_main "$@"
