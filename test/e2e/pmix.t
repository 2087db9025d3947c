#!/bin/bash
# The PMIx server's keys, fences, direct modex and abort, tested with a client
# that uses no MPI: test/programs/pmix_client.c.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# Give each slot its own server, so that data must cross the mesh.  islands.t
# covers shared servers.
export PCL_OPT_SEPARATE_SLOTS=1

# run_scenario SLOTS RANKS SCENARIO...: every rank must pass that scenario of
# pmix_client.
run_scenario() {
    launch 0 --slots "$1" -n "$2" pmix_client "${@:3}"
    expect_lines "$2" '^[0-9]+ ok$' out
    expect_no_message err
}

test_ranks_get_the_job_app_node_and_rank_keys() {
    run_scenario 2 3 keys
    sed -i 's/pmix\.//g' out
    # OpenPMIx 4's client cannot look up the number of another node.
    if pkg-config --max-version=4.99 pmix; then
        sed -i -E 's/nodeid=MISSING pcl.slot=(.)/nodeid=\1 pcl.slot=\1/' out
    fi
    expect_lines 0 MISSING out
    expect_lines 3 ' job job.size=3 .* job.napps=1 num.nodes=2 pcl.slot.count=2 ' out
    expect_lines 3 " app app.size=3 aldr=0 app.argv=pmix_client keys wdir=$PWD$" out
    expect_lines 2 '^[01] node local.size=2 node.size=2 lldr=0 lpeers=0,1$' out
    expect_lines 1 '^2 node local.size=1 node.size=1 lldr=2 lpeers=2$' out
    expect_lines 3 ' self locstr=.*CR[0-9]' out
    expect_lines 3 " sees grank=1 appnum=0 apprank=1 lrank=1 nrank=1 nodeid=0 pcl.slot=0 hname=${HOST%%.*}" out
    expect_lines 3 " sees grank=2 appnum=0 apprank=2 lrank=0 nrank=0 nodeid=1 pcl.slot=1 hname=${HOST%%.*}-slot1$" out
}

test_rank_keys_island_registers_only_the_ranks_of_the_island() {
    PCL_OPT_RANK_KEYS=island run_scenario 3 6 keys
    expect_lines 6 ' job pmix.job.size=6 .* pmix.num.nodes=3 ' out
    expect_lines 2 '^[23] node pmix.local.size=2 .* pmix.lpeers=2,3$' out
    expect_lines 2 '^[23] sees pmix.grank=3 ' out
    expect_lines 0 '^[0145] sees pmix.grank=3 ' out
    PCL_OPT_RANK_KEYS=island run_scenario 3 6 fence
    PCL_OPT_RANK_KEYS=island run_scenario 3 6 modex
    PCL_OPT_RANK_KEYS=island run_scenario 3 3 queries
}

# Open MPI 5 ignores the value of the key: it runs slower whenever the key
# exists.
test_the_oversubscribed_key_is_set_only_with_more_ranks_than_cpus() {
    run_scenario 1 1 oversubscribed
    expect_lines 1 MISSING out
    run_scenario 1 $(($(getconf _NPROCESSORS_ONLN) + 1)) oversubscribed
    expect_lines 0 MISSING out
}

test_fences_collect_data_through_the_tree() {
    run_scenario 1 3 fence
    run_scenario 12 16 fence 1000
}

test_one_server_serves_the_ranks_of_many_slots() {
    PCL_OPT_SEPARATE_SLOTS=0 run_scenario 12 16 fence 1000
    PCL_OPT_SEPARATE_SLOTS=0 run_scenario 2 3 keys
    expect_lines 3 ' node pmix.local.size=3 .* pmix.lpeers=0,1,2$' out
    expect_lines 3 ' sees pmix.grank=2 .* pmix.lrank=2 pmix.nrank=2 pmix.nodeid=0 pcl.slot=1 ' out
}

test_a_fence_carries_megabytes() {
    run_scenario 3 3 fence 3000000
}

test_no_rank_passes_a_barrier_early() {
    run_scenario 11 14 barrier 20
}

test_fences_of_overlapping_subsets_run_concurrently() {
    run_scenario 12 12 subsets 100
    run_scenario 3 8 subsets
}

test_direct_modex_needs_no_fence() {
    run_scenario 11 13 modex 50000
}

test_a_get_of_a_missing_key_rank_or_namespace_returns_not_found() {
    run_scenario 3 3 missing
}

test_a_fence_times_out_and_can_be_retried() {
    run_scenario 2 2 timeout
    rm timed-out passed
    run_scenario 2 2 timeout 1
}

test_an_unknown_required_attribute_is_refused() {
    run_scenario 2 2 required
}

test_a_rank_needs_neither_the_servers_files_nor_munge() {
    launch 0 -n 1 sh -c 'echo "$PMIX_GDS_MODULE $PMIX_SECURITY_MODE"'
    expect_sorted out 'hash native'
}

test_abort_ends_the_job_with_its_code_and_text() {
    launch 7 --slots 3 -n 4 pmix_client abort 7
    expect_message "rank 3 \\(slot 2 on $HOST\\) aborted with code 7 \\(reason for the abort"
    expect_lines 0 ok out
}

tap_main "$@"
