#!/bin/bash
# Gangs of vanilla jobs, on a pool that has no dedicated scheduler.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

LAUNCHER=/share/bin/pmix_condor_launch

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

test_the_example_runs() {
    pool sh ap install /share/bin/pmix_condor_launch /usr/local/bin
    user ap sh -ec 'cp /share/src/examples/vanilla.sub .; mpicc.openmpi -o hello /share/src/examples/hello.c'
    submit_file vanilla.sub
    expect_gang_ends 0 0 0 0 0 0 0
    expect_lines 14 'of 14' out
}

# Proc 2 is kept idle at first.  Proc 1 waits for proc 0, and is evicted meanwhile.
test_a_gang_gathers_is_inspected_and_returns_everything_through_proc_0() {
    user ap sh -c 'echo old >state'
    echo input >shared
    script job <<'END'
mpirun -npernode 1 sh -c 'echo "$(cat shared) $PCL_RANK" >rank.$PCL_RANK; echo "rank $PCL_RANK"
    until [ -e '$HERE'/go ]; do sleep 0.1; done'
cat rank.* >state
echo failing >&2
exit 3
END
    submit_gang 3 '--broadcast shared --script job' 'transfer_input_files = job, state' \
        'transfer_output_files = state, rank.2' '+MayRun = 2' "$GATED" 'hold = $(Process) == 0'
    await has_started 1
    user ap condor_vacate_job "$JOB.1"
    await has_started 2
    user ap condor_release "$JOB.0"
    await eval 'user ap condor_q | grep -q "$JOB: 2 of 3 joined"'
    user ap condor_q -nobatch | grep -q "$JOB.0 .*2 of 3 joined"
    expect_equal "$(stat -c %a ".pmix_condor_launch.$JOB@ap.record")" 600
    user ap $LAUNCHER --status "$JOB.2" | grep -q '^joining'
    let_run 3
    await eval 'user ap $LAUNCHER --status $JOB | grep -q "rank 2$"'
    user ap $LAUNCHER --stacks "$JOB.1" >stacks.out
    grep -q 'ranks\? [0-2]' stacks.out
    [[ ! -e .pmix_condor_launch.$JOB@ap.record ]]
    await eval '! user ap condor_q | grep -q joined'
    touch go
    expect_gang_ends 3 3 3
    expect_sorted out 'rank '{0..2}
    expect_lines 1 '^failing$' err
    expect_message 'the script exited with status 3'
    expect_sorted state 'input '{0..2}
    expect_equal "$(echo out* err* rank*)" 'out err rank.2'
}

# Proc 0, which has the short timeout, starts when proc 1 is already waiting for it.
test_an_incomplete_gang_leaves_the_queue() {
    submit_gang 4 '--join-timeout $CHOICE(Process, 3, 600, 600, 600) true' '+MayRun = 0' \
        'requirements = ProcId == 1 || ProcId < MY.MayRun' 'hold = $(Process) == 3' \
        'transfer_output_files = result'
    await has_started 1
    let_run 1
    expect_gang_ends 75 75 removed removed
    expect_message 'slots 2-3 of 4 did not join within 3 s; .*too few free slots'
}

test_no_proc_waits_for_a_proc_0_that_was_removed_while_idle() {
    submit_gang 3 true 'requirements = ProcId == 1'
    await has_started 1
    user ap condor_rm "$JOB.0"
    expect_gang_ends removed 75 removed
    expect_message "job $JOB.0 was removed"
}

test_a_job_without_chirp_is_told_the_line_to_add() {
    submit_gang 2 true '+WantIOProxy = false' 'transfer_output_files = result'
    expect_gang_ends 125 125
    expect_message 'add \+WantIOProxy = true to the submit file'
}

tap_main "$@"
