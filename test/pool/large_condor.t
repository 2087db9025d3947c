#!/bin/bash
# Tests of proxies in an HTCondor job of 132 slots on three hosts.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"
# shellcheck source=test/lib/timing.sh
. "$(dirname "$0")/../lib/timing.sh"

test_a_tree_of_hosts_broadcasts_and_restarts_through_proxies() {
    head -c 1M /dev/urandom >input
    script rank <<'END'
cmp input $HERE/input || exit
((PCL_RESTART == 1)) || exit $((PCL_RANK == 77))
exec /share/bin/pmix_client fence
END
    submit 132 "--timing --restarts 1 --broadcast input $HERE/rank"
    expect_exit 0
    expect_lines 132 '^[0-9]+ ok$' out.0
    expect_few_handshakes err.0
}

test_open_mpi_runs() {
    submit 132 '--timing /share/bin/mpi_check.openmpi'
    expect_exit 0
    expect_lines 132 '^rank .* of 132 .* node-size 44 ok$' out.0
    expect_few_handshakes err.0
}

tap_main "$@"
