#!/bin/bash
# What PMIx clients ask of their host besides fences.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# serve SCENARIO [CHECK...]: five ranks pass it, as three nodes and as one island
serve() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        launch 0 --slots 3 -n 5 $layout pmix_services "$1"
        expect_lines "${SURVIVORS:-5}" '^[0-4] ok$' out
        expect_no_message err
        "${@:2}"
    done
}

test_names_are_published_awaited_and_withdrawn() {
    serve names
}

test_names_keep_to_their_range_and_a_wait_times_out() {
    serve ranges
}

test_names_last_as_long_as_their_rank_program_or_job() {
    launch 0 --slots 3 -n 4 pmix_services persistence : -n 1 pmix_services persistence
    expect_lines 5 ok out
}

expect_five_contexts() {
    expect_equal "$(grep context out | sort -u | wc -l)" 5
    expect_equal "$(grep context out | cut -d ' ' -f 3 | sort -u | grep -cvx 0)" 5
}

test_overlapping_groups_form_at_once_with_their_own_contexts() {
    serve groups expect_five_contexts
}

test_events_reach_their_range_and_no_further() {
    serve events
}

expect_logs() {
    expect_lines 1 '^logged out$' out
    expect_lines 1 '^logged err$' err
}

test_a_log_joins_the_output() {
    serve log expect_logs
}

test_a_rank_signals_another() {
    serve signal
}

test_to_be_killed_on_request_is_no_failure() {
    SURVIVORS=4 serve kill
}

test_to_die_of_something_else_is() {
    launch 140 --slots 2 -n 2 pmix_services defiance
    expect_message 'rank 1 .* SIGUSR2'
}

test_connecting_and_grouping_time_out() {
    launch 0 --slots 2 -n 2 --separate-slots pmix_services timeouts
    expect_sorted out {0,1}' ok'
    [[ ! -s err ]]
}

test_survivors_are_told_and_fence_without_the_dead() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        launch 137 --slots 3 -n 5 $layout --keep-going pmix_services survive
        expect_sorted out {0..3}' ok'
        expect_message "rank 4 \(slot 2 on $HOST\) was killed by SIGKILL.*; the job goes on$"
    done
}

test_namespaces_and_processes_are_listed() {
    serve table
}

test_each_program_slot_and_host_is_a_process_set() {
    launch 0 --slots 2 --separate-slots -n 1 pmix_services psets : -n 3 pmix_services psets
    expect_lines 1 "^5 sets: pcl://app/0,pcl://app/1,pcl://slot/0,pcl://slot/1,pcl://host/$HOST$" out
    expect_lines 1 '^0 is one of 1 from 0 in pcl://app/0$' out
    expect_lines 3 '^[123] is one of 3 from 1 in pcl://app/1$' out
    expect_lines 2 '^[23] is one of 2 from 2 in pcl://slot/1$' out
    expect_lines 4 "is one of 4 from 0 in pcl://host/$HOST$" out
}

# The children land in slots that have had no rank, and so no server.
test_spawned_ranks_connect_and_are_labelled() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        launch 0 --slots 3 -n 1 -c "$(nproc)" $layout --label pmix_services spawn
        expect_sorted out '[0] 0 ok' '[1.0] 0 ok' '[1.1] 1 ok'
    done
}

test_200_spawns_leave_no_descriptor_file_or_namespace() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under the tools"
    launch 0 --slots 2 -n 1 pmix_services brood
    expect_lines 401 ok out
}

test_what_is_not_served_is_refused_and_named() {
    serve declined
    launch 0 --slots 2 -n 4 -v pmix_services declined
    expect_lines 1 'asked for PMIx_Allocation_request, which is not supported$' err
    expect_lines 1 "asked for PMIx_Spawn with the required attribute 'pmix.novel'" err
    expect_lines 1 "asked for PMIx_Query_info of 'pmix.qry.qlst'" err
}

tap_main "$@"
