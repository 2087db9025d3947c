#!/bin/bash
# Slots that come late, launches that overlap, and a shadow that stalls, under
# HTCondor and under srun.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# write_steps SLOT: a script in which the first launch fails before slot 2 comes, the
# second before slot 0 comes, and the third is two at once.  SLOT is the name of the
# variable with the slot's number.
write_steps() {
    { echo "SLOT=\$$1" && cat; } <<'END' | script steps
PATH=/share/bin:$PATH
await() { until [[ -e $HERE/$1 ]]; do sleep 0.02; done; }
note() { echo "$SLOT $1 $2" >>$HERE/statuses; touch $HERE/$1.$SLOT; }
case $SLOT in
0) pmix_condor_launch --join-timeout 0.1 --bogus true ;;
*) await first.$((SLOT - 1)); pmix_condor_launch echo $SLOT ;;
esac 2>$HERE/err.first.$SLOT
note first $?
case $SLOT in
0) await second.1; pmix_condor_launch true ;;
1) await first.2; pmix_condor_launch --join-timeout 0.1 true ;;
2) await second.0; pmix_condor_launch true ;;
esac 2>$HERE/err.second.$SLOT
note second $?
await go
for mpi in openmpi mpich; do
    MPI=$mpi pmix_condor_launch --per-slot 1 sh -c 'exec mpi_check.$MPI' >$HERE/out.$mpi.$SLOT &
done
wait
END
}

# check_steps HOST DIRECTORY: the notes are kept in DIRECTORY on HOST.
check_steps() {
    await has_lines 6 . statuses
    expect_sorted statuses {0,1,2}' first 125' {0,1,2}' second 75'
    expect_message 'the job failed before slot 2 had joined it' err.first.2
    expect_message 'slot 1 could not join the job' err.second.0
    expect_equal "$(pool sh "$1" find "$2" -name '*pmix_condor_launch.*' ! -name '*.query.request')" ''
    touch go
    await has_lines 3 'of 3 .* ok$' out.openmpi.0
    await has_lines 3 'of 3 .* ok$' out.mpich.0
}

test_a_scripts_launches_stay_matched_under_htcondor() {
    write_steps _CONDOR_PROCNO
    submit 3 '' 'executable = steps' "$WAIT_FOR_ALL"
    check_steps ap /var/spool/condor
    expect_exit 0
}

test_a_scripts_launches_stay_matched_under_srun() {
    write_steps SLURM_PROCID
    user ap timeout "$WAIT_LIMIT" srun -N3 ./steps >out 2>err &
    check_steps ap "$HERE"
    wait $!
}

# Without the front end's signal, srun would wait a minute for the last node.
test_the_front_end_does_not_wait_for_a_late_node_of_a_failed_job() {
    local status=0
    script prolog <<<'[[ $SLURM_PROCID != 2 ]] || exec sleep 1000'
    user ap timeout 30 env SLURM_TASK_PROLOG="$HERE/prolog" salloc -Q -N3 \
        /share/bin/pmix_condor_launch --join-timeout 1 true >out 2>err || status=$?
    expect_equal $status 75
    expect_message 'of 3 did not join within 1 s' err
    expect_lines 0 . out
}

# The second node's prolog prints when slot 0 has started.  The third never ends.
test_a_prologs_late_output_does_not_hide_the_failure_from_the_front_end() {
    local status=0
    script prolog <<'END'
case $SLURM_PROCID in
0) echo $SLURM_TASK_PID >$HERE/pid ;;
1) until [[ -e $HERE/go ]]; do sleep 0.05; done && echo print hello ;;
2) exec sleep 1000 ;;
esac
END
    user ap timeout "$WAIT_LIMIT" env SLURM_TASK_PROLOG="$HERE/prolog" salloc -Q -N3 \
        /share/bin/pmix_condor_launch -v true >out 2>err &
    await grep -qs 'slot 0 on n1 has joined' err
    touch go
    await grep -q 'slot 1 on n2 has joined' err
    pool sh n1 kill "$(<pid)"
    wait $! || status=$?
    expect_equal $status 143
    expect_equal "$(<out)" hello
}

test_a_stopped_shadow_delays_no_signal() {
    script steps <<'END'
touch $HERE/up.$_CONDOR_PROCNO
until [[ -e $HERE/go ]]; do sleep 0.02; done
/share/bin/pmix_condor_launch true 2>$HERE/err.launcher.$_CONDOR_PROCNO &
until grep -qs . /proc/$!/task/*/children; do sleep 0.02; done
kill -TERM $!
wait $!
END
    submit 2 '' 'executable = steps'
    await test -e up.0 -a -e up.1
    local shadow
    shadow=$(pool sh ap pgrep -f "^condor_shadow.* $JOB\\.0")
    UNDO+=("pool sh ap kill -CONT $shadow")
    pool sh ap kill -STOP "$shadow"
    touch go
    # This is less than the time for which a chirp request blocks.
    WAIT_LIMIT=15 await grep -qs 'slot 1 got SIGTERM' err.launcher.1
    WAIT_LIMIT=15 await grep -qs 'SIGTERM' err.launcher.0
    pool sh ap kill -CONT "$shadow"
    expect_exit 143
}

tap_main "$@"
