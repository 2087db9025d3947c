#!/bin/bash
# What condor_q and condor_history show of a job.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# shows COMMAND TEXT
shows() {
    [[ $(user ap "$1" "$JOB" -af PclPhase PclSlotsJoined PclRanks PclFailure) == "$2" ]]
}

test_the_phase_and_the_failure_are_in_the_job_ad() {
    script rank <<'END'
until [[ -e $HERE/go && $PCL_RANK == 5 ]]; do sleep 0.05; done
exit 3
END
    submit 3 "$HERE/rank" 'request_cpus = 2'
    await shows condor_q 'running 3 6 '
    touch go
    expect_exit 3
    await shows condor_history "failed 3 6 $(sed 's/^[^ ]* //; s/; ending.*//' err.0)"
}

test_a_ranks_own_launch_is_not_in_the_job_ad() {
    script rank <<'END'
if [[ $PCL_RANK == 0 ]]; then
    until [[ -e $HERE/nest ]]; do sleep 0.05; done
    /share/bin/pmix_condor_launch --local -n 1 false || touch "$HERE/nested"
fi
until [[ -e $HERE/go ]]; do sleep 0.05; done
END
    submit 2 "$HERE/rank"
    await shows condor_q 'running 2 2 '
    touch nest
    await test -e nested
    shows condor_q 'running 2 2 '
    touch go
    expect_exit 0
}

tap_main "$@"
