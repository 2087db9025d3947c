#!/bin/bash
# Tests that run the submit files of examples/ on a pool with static slots.
# hello.sub is tested in static.t, and two others in test/applications.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# prepare NAME [FILE...]: copy the example here, and run the commands in the
# opening comment of NAME.sub, except condor_submit
prepare() {
    pool sh ap install /share/bin/pmix_condor_launch /usr/local/bin
    user ap env -C /share/src/examples cp "$1.sub" "${@:2}" "$HERE"
    user ap sh -ec "$(sed -n 's/^#   //p' "$1.sub" |
        sed 's/mpicc/&.openmpi/g; s/condor_submit.*/:/')"
}

# run_example NAME [FILE...]: prepare and submit the example, which must succeed
run_example() {
    prepare "$@"
    submit_file "$1.sub"
    expect_exit 0
    expect_equal "$(cat err*)" ''
}

test_the_openmp_example_gives_each_rank_two_threads() {
    run_example openmp openmp.c
    expect_sorted out 'rank '{0..5}' of 6 has 2 threads' 'pi is 3.141592654'
}

test_the_gpu_example_gives_each_rank_its_own_gpu() {
    run_example gpu gpu.c
    expect_lines 6 '^rank [0-5] of 6 on n[12] has GPU-[0-9a-f-]{36}$' out
    expect_equal "$(cut -d ' ' -f 6,8 out | sort -u | wc -l)" 6
}

test_the_programs_example_runs_a_manager_and_workers() {
    run_example programs manager.c worker.c
    expect_sorted out '5 workers squared 100 numbers; the sum is 338350'
}

test_the_gang_example_connects_each_rank_to_the_next_slot() {
    local rank hosts
    run_example gang gang.sh
    mapfile -t hosts < <(sort out.0 | cut -d ' ' -f 4)
    for rank in 0 1 2 3; do
        expect_lines 1 "^rank $rank on n. reached slot $(((rank + 1) % 4)) on ${hosts[(rank + 1) % 4]}$" out.0
    done
}

test_the_sweep_example_collects_the_result_of_each_step() {
    run_example sweep sweep.c sweep.sh
    expect_equal "$(sed -n '1p; $p' summary | xargs)" '10 8.33e-04 120 5.79e-06'
    expect_equal "$(sort -n results/*)" "$(<out)"
    expect_lines 12 . out
}

# The first run has too many steps to finish, and is evicted after a checkpoint.
# The second has none left, if it resumes.  condor_vacate evicts a
# whole host, and each host has one slot of 3 CPUs.
test_an_evicted_job_resumes_from_its_checkpoint() {
    local host steps
    prepare checkpoint checkpoint.c
    sed -i '/^arguments/s/= .*/= --per-slot 1 --strict checkpoint 1000000/
        /^request_cpus/s/1/3/' checkpoint.sub
    submit_file checkpoint.sub
    await eval '[[ $(pool sh ap find /var/spool/condor -name "restart.?" | wc -l) == 3 ]]'
    host=$(user ap condor_q "$JOB" -af RemoteHosts | grep -o "n.$")
    user ap condor_qedit "$JOB" Args '"--per-slot 1 --strict checkpoint 1"'
    pool sh "$host" condor_vacate
    expect_exit 0
    # The slots join again after each checkpoint.
    expect_lines 1 "^008 .* slot 2 (on $host was evicted|got SIGTERM before it had joined)" log
    read -r steps _ < <(od -An -td8 restart.2)
    ((steps >= 20)) || fail "the job started afresh"
    expect_equal "$(tail -n 1 out)" "after step $steps, the sum is $((3 * steps * (3 * steps + 1) / 2))"
}

tap_main "$@"
