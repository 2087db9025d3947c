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

test_every_slot_gets_the_files_of_a_checkpoint() {
    script rank <<'END'
[[ -e state.$PCL_RANK ]] || { echo $PCL_RANK >state.$PCL_RANK && exit 85; }
cat state.* | sort -n | cmp - <(seq 0 131) && echo ok
END
    submit 132 "--timing $HERE/rank" 'checkpoint_exit_code = 85'
    expect_exit 0
    expect_lines 132 '^ok$' out.0
    expect_few_handshakes err.0
}

test_open_mpi_runs() {
    submit 132 '--timing /share/bin/mpi_check.openmpi'
    expect_exit 0
    expect_lines 132 '^rank .* of 132 .* node-size 44 ok$' out.0
    expect_few_handshakes err.0
}

test_a_gang_joins_through_proxies() {
    slots_release
    submit_gang 132 '--timing /share/bin/pmix_client fence'
    await queue_is_empty
    expect_lines 132 '^[0-9]+ ok$' out
    expect_few_handshakes err
}

# count_reads_of_a_late_proc LINE: start only procs 0 and 99 of a gang, in that order, and
# set READS to the number of times that the second has read the record when the gang gives up.
count_reads_of_a_late_proc() {
    submit_gang 128 '--timing --join-timeout 20 true' '+MayRun = 0' "$1" \
        'requirements = ProcId == 0 || ProcId == MY.MayRun'
    await has_joined 1
    let_run 99
    await has_joined 2
    await grep -qs 'other slots:' err
    user ap condor_rm -all || :
    await queue_is_empty
    READS=$(timing_figure 'other slots:' err)
}

# Only the job's log can tell a proc that has not joined that the gang has failed.
test_a_gangs_proc_waits_for_the_list_only_if_it_has_a_log() {
    slots_release
    count_reads_of_a_late_proc 'log = log'
    ((READS > 1)) || fail "the proc read the record $READS times"
    count_reads_of_a_late_proc 'log ='
    expect_equal "$READS" 1
}

tap_main "$@"
