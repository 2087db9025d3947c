#!/bin/bash
# The PMIx server, seen by a bare client; see programs/pmix_client.c.
# shellcheck source=test/lib/e2e.sh
. "$(dirname "$0")/../lib/e2e.sh"

# Each slot has its own server, so that the mesh has work; see islands.t too.
export PCL_OPT_SEPARATE_SLOTS=1

# play SLOTS RANKS SCENARIO...
play() {
    launch 0 --slots "$1" -n "$2" pmix_client "${@:3}"
    expect_lines "$2" '^[0-9]+ ok$' out
    expect_no_message err
}

test_job_app_node_and_rank_keys() {
    play 2 3 keys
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

test_a_large_jobs_ranks_are_told_only_of_their_islands() {
    PCL_OPT_RANK_KEYS=island play 3 6 keys
    expect_lines 6 ' job pmix.job.size=6 .* pmix.num.nodes=3 ' out
    expect_lines 2 '^[23] node pmix.local.size=2 .* pmix.lpeers=2,3$' out
    expect_lines 2 '^[23] sees pmix.grank=3 ' out
    expect_lines 0 '^[0145] sees pmix.grank=3 ' out
    PCL_OPT_RANK_KEYS=island play 3 6 fence
    PCL_OPT_RANK_KEYS=island play 3 6 modex
    PCL_OPT_RANK_KEYS=island play 3 3 queries
}

# Open MPI 5 looks only at whether the key is there, and then runs slower.
test_only_a_crowded_host_is_called_oversubscribed() {
    play 1 1 crowding
    expect_lines 1 MISSING out
    play 1 $(($(getconf _NPROCESSORS_ONLN) + 1)) crowding
    expect_lines 0 MISSING out
}

test_fences_collect_data_through_the_tree() {
    play 1 3 fence
    play 12 16 fence 1000
}

test_one_server_serves_the_ranks_of_many_slots() {
    PCL_OPT_SEPARATE_SLOTS=0 play 12 16 fence 1000
    PCL_OPT_SEPARATE_SLOTS=0 play 2 3 keys
    expect_lines 3 ' node pmix.local.size=3 .* pmix.lpeers=0,1,2$' out
    expect_lines 3 ' sees pmix.grank=2 .* pmix.lrank=2 pmix.nrank=2 pmix.nodeid=0 pcl.slot=1 ' out
}

test_a_fence_carries_megabytes() {
    play 3 3 fence 3000000
}

test_no_rank_passes_a_barrier_early() {
    play 11 14 barrier 20
}

test_subset_fences_overlap() {
    play 12 12 subsets 100
    play 3 8 subsets
}

test_direct_modex_needs_no_fence() {
    play 11 13 modex 50000
}

test_what_does_not_exist_is_answered() {
    play 3 3 missing
}

test_a_timeout_is_kept_and_the_fence_can_be_resumed() {
    play 2 2 timeout
    rm timed-out passed
    play 2 2 timeout 1
}

test_an_unknown_required_attribute_is_refused() {
    play 2 2 required
}

test_abort_ends_the_job_with_its_code_and_text() {
    launch 7 --slots 3 -n 4 pmix_client abort 7
    expect_message "rank 3 \\(slot 2 on $HOST\\) aborted with code 7 \\(out of cheese"
    expect_lines 0 ok out
}

tap_main "$@"
