#!/bin/bash
# Tests of the job attributes that condor_q and condor_history show.  Their names
# and the values of PclPhase are part of the released interface; see
# test/e2e/interface.t.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# has_attributes COMMAND TEXT: condor_q or condor_history prints TEXT for the job
has_attributes() {
    [[ $(user ap "$1" "$JOB" -af PclPhase PclSlotsJoined PclRanks PclFailure) == "$2" ]]
}

# The job has a PCL_RANK, as it would if a rank submitted it with 'getenv = true'.
test_the_phase_and_the_failure_are_in_the_job_ad() {
    script rank <<'END'
until [[ -e $HERE/go && $PCL_RANK == 5 ]]; do sleep 0.05; done
exit 3
END
    submit 3 "$HERE/rank" 'request_cpus = 2' 'environment = PCL_RANK=9'
    await has_attributes condor_q 'running 3 6 '
    touch go
    expect_exit 3
    await has_attributes condor_history "failed 3 6 $(sed 's/^[^ ]* //; s/; ending.*//' err.0)"
}

test_a_nested_launch_does_not_change_the_job_ad() {
    script rank <<'END'
if [[ $PCL_RANK == 0 ]]; then
    until [[ -e $HERE/nest ]]; do sleep 0.05; done
    /share/bin/pmix_condor_launch --local -n 1 false || touch "$HERE/nested"
fi
until [[ -e $HERE/go ]]; do sleep 0.05; done
END
    submit 2 "$HERE/rank"
    await has_attributes condor_q 'running 2 2 '
    touch nest
    await test -e nested
    has_attributes condor_q 'running 2 2 '
    touch go
    expect_exit 0
    await has_attributes condor_history 'done 2 2 '
}

# Slot 2 joins late.  Slot 1's launcher is stopped twice, which keeps the job in
# the phases that would otherwise pass too quickly to be published.
test_every_phase_appears_in_the_job_ad_in_order() {
    script steps <<'END'
wait_for() { until [[ -e $HERE/$1 ]]; do sleep 0.05; done; }
[[ $_CONDOR_PROCNO != 2 ]] || wait_for join
[[ $_CONDOR_PROCNO == 1 ]] || exec /share/bin/pmix_condor_launch --per-slot 1 "$HERE/rank"
/share/bin/pmix_condor_launch "$HERE/rank" &
for turn in 1 2; do
    wait_for "stop.$turn"
    kill -STOP $!
    touch "$HERE/stopped.$turn"
    wait_for "continue.$turn"
    kill -CONT $!
done
wait $!
END
    script rank <<'END'
until [[ -e $HERE/go && $PCL_RANK == 0 ]]; do sleep 0.05; done
exit 3
END
    submit 3 '' 'executable = steps'
    await has_attributes condor_q 'joining 2 0 '
    touch stop.1
    await test -e stopped.1
    touch join
    await has_attributes condor_q 'preparing 3 0 '
    touch continue.1
    await has_attributes condor_q 'running 3 3 '
    touch stop.2
    await test -e stopped.2
    touch go
    await has_attributes condor_q 'stopping 3 3 '
    touch continue.2
    expect_exit 3
}

tap_main "$@"
