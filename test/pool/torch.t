#!/bin/bash
# Tests of --torch with a real PyTorch, which 'test/run torch' installs in /share.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

PROGRAM='transfer_input_files = /share/src/examples/allreduce.py'
SEARCH_PATH='environment = PATH=/share/pytorch/bin:/usr/bin'

expect_sums() {
    expect_lines 6 '^rank [0-5] of 6; the ranks sum to 15$' "$1"
}

test_the_example_submit_file_runs() {
    pool sh ap install /share/bin/pmix_condor_launch /usr/local/bin
    cp "$TEST_DIR/../examples/allreduce.py" .
    user ap env PATH=/share/pytorch/bin:/usr/bin condor_submit /share/src/examples/torch.sub
    expect_exit 0
    expect_sums out
}

test_torchrun_starts_the_workers_in_each_slot() {
    submit 3 '--torch --per-slot 1 torchrun --nproc-per-node 2 allreduce.py' "$PROGRAM" "$SEARCH_PATH" \
        'request_cpus = 2'
    expect_exit 0
    expect_sums out.0
}

# The two jobs share the hosts and one port range, and start Python at the same time.
test_two_simultaneous_jobs_can_share_a_port_range() {
    local job
    script together <<'END'
touch "$HERE/here.$1"
until [[ -e $HERE/here.a && -e $HERE/here.b ]]; do sleep 0.05; done
exec python allreduce.py
END
    for job in a b; do
        submit 3 "--torch --ports 20000-20020 --per-slot 2 --oversubscribe $HERE/together $job" "$PROGRAM" \
            "$SEARCH_PATH" "output = $job.\$(Node)" "log = $job.log"
    done
    for job in a b; do
        await grep -qs 'Job terminated of its own.*exit-code 0' $job.log
        expect_sums $job.0
    done
}

has_saved() {
    user ap /share/bin/pmix_condor_launch --status "$JOB" 2>&1 | grep 'saved step' >/dev/null
}

# This test needs no dedicated scheduler, and 'test/run torch' gives it none.
test_an_evicted_gang_trains_the_same_model() {
    local lines=('transfer_input_files = /share/src/examples/resume.py' "$SEARCH_PATH" "$SPREAD") calm
    submit_gang 3 '--torch --per-slot 1 python resume.py 100 0' "${lines[@]}"
    expect_gang_ends 0 0 0
    calm=$(grep "^the weights' norm is [0-9]" out)
    rm checkpoint.pt
    submit_gang 3 '--torch --per-slot 1 --restarts 1 python resume.py 100 0.15' "${lines[@]}"
    await has_saved
    user ap condor_vacate_job "$JOB.1"
    expect_gang_ends 0 0 0
    expect_lines 3 '^rank [0-2] starts attempt 1 at step [1-9]0$' out
    expect_equal "$(grep "^the weights' norm" out)" "$calm"
    expect_message 'slot 1 on n2 was evicted .*; restart 1 of 1'
    test -s checkpoint.pt
}

tap_main "$@"
