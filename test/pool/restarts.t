#!/bin/bash
# Tests of --restarts under HTCondor and Slurm.  The pool must have static slots.
# shellcheck source=test/lib/restarts.sh disable=SC2016
. "$(dirname "$0")/../lib/restarts.sh"

test_a_parallel_job_resumes_after_a_crash() {
    submit 3 '--restarts 1 /share/bin/mpi_resume.mpich 6 0 2 4' 'transfer_output_files = state' "$WAIT_FOR_ALL"
    expect_exit 0
    expect_equal "$(grep -v ^step out.0 | xargs)" "attempt 0 resumes at 0 attempt 1 resumes at 3 $(resume_result 3 6)"
    expect_message 'rank 2 .* SIGSEGV; restart 1 of 1$' err.0
    expect_equal "$(cd state && echo *)" "$(echo {0,1,2}.{5,6})"
}

test_slurm_jobs_resume_after_a_crash() {
    local launcher=(/share/bin/pmix_condor_launch --restarts 1) how
    for how in salloc srun; do
        rm -rf state
        user ap timeout "$WAIT_LIMIT" $how -Q -N3 -n4 "${launcher[@]}" /share/bin/mpi_resume.openmpi 6 0 3 4 >out 2>err
        expect_equal "$(grep -v ^step out | xargs)" "attempt 0 resumes at 0 attempt 1 resumes at 3 $(resume_result 4 6)"
        expect_message 'rank 3 .* SIGSEGV; restart 1 of 1$'
    done
}

# In the first attempt, the ranks stop at a checkpoint and wait for the eviction.  In the second,
# a rank crashes.  Proc 2 may not return to its first host.
test_a_gang_resumes_after_an_eviction_and_a_crash() {
    echo table >table
    script rank <<'END'
[[ $(<table) == table ]] || exit 7
((PCL_SLOT != 2)) || uname -n >>$HERE/hosts
((PCL_RESTART == 0)) || exec /share/bin/mpi_resume.openmpi 9 0 0 0 1 7
/share/bin/mpi_resume.openmpi 4 0 >/dev/null && touch "$HERE/saved.$PCL_RANK" && exec sleep 1000
END
    submit_gang 3 '--per-slot 1 --restarts 2 --broadcast table --broadcast rank ./rank' 'transfer_output_files = state' \
        'requirements = Machine == (ProcId == 2 && NumJobStarts > 0 ? "n1" : strcat("n", ProcId + 1))'
    await test -e saved.0 -a -e saved.1 -a -e saved.2
    vacate 2
    expect_gang_ends 0 0 0
    expect_equal "$(grep -v ^step out | xargs)" "attempt 1 resumes at 4 attempt 2 resumes at 6 $(resume_result 3 9)"
    expect_lines 2 '^pmix_condor_launch: ' err
    expect_lines 1 'slot 2 on n3 was evicted .*; restart 1 of 2 begins when the slot is back$' err
    expect_lines 1 'rank 1 .* SIGSEGV; restart 2 of 2$' err
    expect_equal "$(xargs <hosts)" 'n3 n1 n1'
    expect_equal "$(cd state && echo *)" "$(echo {0,1,2}.{8,9})"
    expect_lines 4 '^001 ' log
    expect_equal "$(user ap condor_history "$JOB.0" -limit 1 -af PclRestarts PclPhase)" '2 done'
}

tap_main "$@"
