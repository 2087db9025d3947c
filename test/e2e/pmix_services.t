#!/bin/bash
# PMIx services other than fences: published names, groups, events, logging, job
# control, queries and spawn.  The client is test/programs/pmix_services.c.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# run_scenario SCENARIO [COMMAND...]: five ranks must pass the scenario, first
# as three nodes and then as one island.  COMMAND checks the output of each run.
run_scenario() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        launch 0 --slots 3 -n 5 $layout pmix_services "$1"
        expect_lines "${SURVIVORS:-5}" '^[0-4] ok$' out
        expect_no_message err
        "${@:2}"
    done
}

test_names_can_be_published_waited_for_and_unpublished() {
    run_scenario names
}

test_names_are_visible_only_in_their_range_and_a_lookup_times_out() {
    run_scenario ranges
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
    run_scenario groups expect_five_contexts
}

test_a_groups_members_read_each_others_info() {
    run_scenario group-info
}

test_a_group_with_info_and_no_context_is_constructed_and_destructed() {
    run_scenario group-destruct
}

test_a_group_whose_members_are_not_all_listed_is_refused() {
    run_scenario group-membership
}

test_events_are_delivered_only_within_their_range() {
    run_scenario events
}

expect_logs() {
    expect_lines 1 '^logged out$' out
    expect_lines 1 '^logged err$' err
}

test_pmix_log_writes_to_the_jobs_stdout_and_stderr() {
    run_scenario log expect_logs
}

test_a_rank_can_signal_another() {
    run_scenario signal
}

test_a_rank_killed_on_request_does_not_fail_the_job() {
    SURVIVORS=4 run_scenario kill
}

test_a_rank_that_dies_of_another_signal_than_requested_fails_the_job() {
    launch 140 --slots 2 -n 2 pmix_services other-signal
    expect_message 'rank 1 .* SIGUSR2'
}

test_connect_and_group_calls_time_out() {
    launch 0 --slots 2 -n 2 --separate-slots pmix_services timeouts
    expect_sorted out {0,1}' ok'
    [[ ! -s err ]]
}

test_surviving_ranks_get_an_event_and_fence_without_the_failed_rank() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        launch 137 --slots 3 -n 5 $layout --keep-going pmix_services survive
        expect_sorted out {0..3}' ok'
        expect_message "rank 4 \(slot 2 on $HOST\) was killed by SIGKILL.*; the job continues$"
    done
}

test_namespaces_and_processes_are_listed() {
    run_scenario table
}

test_each_program_slot_and_host_is_a_process_set() {
    launch 0 --slots 2 --separate-slots -n 1 pmix_services psets : -n 3 pmix_services psets
    expect_lines 1 "^5 sets: pcl://app/0,pcl://app/1,pcl://slot/0,pcl://slot/1,pcl://host/$HOST$" out
    expect_lines 1 '^0 is one of 1 from 0 in pcl://app/0$' out
    expect_lines 3 '^[123] is one of 3 from 1 in pcl://app/1$' out
    expect_lines 2 '^[23] is one of 2 from 2 in pcl://slot/1$' out
    expect_lines 4 "is one of 4 from 0 in pcl://host/$HOST$" out
}

# The spawned ranks start in slots that have had no rank, and so no PMIx server.
test_spawned_ranks_connect_and_are_labelled() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        launch 0 --slots 3 -n 1 -c "$(nproc)" $layout --label pmix_services spawn
        expect_sorted out '[0] 0 ok' '[1.0] 0 ok' '[1.1] 1 ok'
    done
}

test_200_spawns_leave_no_descriptor_file_or_namespace() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under sanitizers and valgrind"
    launch 0 --slots 2 -n 1 pmix_services many-spawns
    expect_lines 401 ok out
}

# run_pmi_parent SCRIPT [OPTION...]: one rank runs the bash script, in which
# 'spawn RANKS PROGRAM ARGUMENT' starts a world without connecting to PMIx.
run_pmi_parent() {
    launch 0 -n 1 "${@:2}" bash -c '
        request() { printf "%s\n" "$@" >&"$PMI_FD"; read -r <&"$PMI_FD"; }
        spawn() {
            request mcmd=spawn "nprocs=$1" "execname=$2" totspawns=1 spawnssofar=1 "arg1=$3" argcnt=1 endcmd
        }
        request "cmd=init pmi_version=1 pmi_subversion=1"
        '"$1"
}

test_later_worlds_are_not_registered_while_no_rank_uses_pmix() {
    PMIX_MCA_pmix_server_base_verbose=2 run_pmi_parent 'for i in 1 2 3; do spawn 2 echo ran; done
        request cmd=finalize'
    expect_lines 6 '^ran$' out
    expect_lines 1 'server _register_nspace' err
}

test_a_later_world_is_registered_when_its_ranks_connect() {
    local layout
    for layout in --separate-slots --rank-by=host; do
        run_pmi_parent 'spawn 5 pmix_services names; request cmd=finalize' --slots 3 $layout
        expect_lines 5 '^[0-4] ok$' out
    done
}

test_a_later_world_runs_with_openpmixs_default_data_store() {
    PMIX_MCA_gds=^none run_pmi_parent 'spawn 2 pmix_client barrier; request cmd=finalize'
    expect_lines 2 '^[01] ok$' out
    [[ ! -s err ]]
}

test_a_client_can_read_the_keys_of_a_world_that_never_uses_pmix() {
    echo 'until [ -e finished ]; do sleep 0.01; done' >idle
    run_pmi_parent 'spawn 3 sh idle; request cmd=finalize
        pmix_services second-world; touch finished'
    expect_lines 1 '^0 ok$' out
}

test_unsupported_requests_are_refused_and_logged() {
    run_scenario unsupported
    launch 0 --slots 2 -n 4 -v pmix_services unsupported
    expect_lines 1 'asked for PMIx_Allocation_request, which is not supported$' err
    expect_lines 1 "asked for PMIx_Spawn with the required attribute 'pmix.novel'" err
    expect_lines 1 "asked for PMIx_Query_info of 'pmix.qry.qlst'" err
}

tap_main "$@"
