#!/bin/bash
# --status of a job on this machine.  test/pool/status.t has the batch systems.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"
# shellcheck source=test/lib/status.sh
. "$TEST_DIR/lib/status.sh"

take_status() {
    launch 0 --status "pid:${PIDS[0]}" "$@"
}

# start_job ARGUMENT...: starts a launcher, and waits until it listens.
start_job() {
    start 0 "$@"
    await grep -q "@pmix_condor_launch.query.${PIDS[0]}$" /proc/net/unix
}

end_job() {
    touch go
    finish 0
}

test_odd_ranks_come_first_and_children_are_counted() {
    cat >rank <<'END'
echo $$ >pid.$PCL_RANK
case $PCL_RANK in
1) kill -STOP $$ ;;
2) (data=$(printf '%20000000s'); echo 'rank 2 has its data'; read -r <>fifo) ;;
3) exit ;;
*) (until [[ -e go ]]; do :; done) ;;
esac
true
END
    mkfifo fifo
    start_job --slots 3 --per-slot 2 bash rank
    await status_has '^  rank 2 has its data$'
    await rows_are '1 stopped' '2 idle' '3 exited' '0,4-5 computing'
    expect_lines 1 '^running: 6 ranks in 3 slots, started 0:[0-9]+ ago$' out
    expect_lines 1 "^  2 +1 +$HOST +$(<pid.2) .* MiB +idle while others compute$" out
    expect_equal "$(tail -n 2 out | xargs)" 'last output: rank 2 has its data'
    await status_json_has '.phase, (.ranks[] | .world, .rank, .slot, .state)' \
        running 0 0 0 running 0 1 0 stopped 0 2 1 running 0 3 1 exited 0 4 2 running 0 5 2 running
    await status_json_has '.ranks[2].host, .ranks[2].pid, .ranks[2].rss_bytes > 2e7, .ranks[0].rss_bytes < 1e7,
        .ranks[0].cpu_seconds > 0' "$HOST" "$(<pid.2)" true true true
    kill -CONT "$(<pid.1)"
    echo >fifo
    end_job
}

# check_fence MPI: rank 2 comes late to MPI_Init.
check_fence() {
    build_mpi "$1" mpi_check
    start_job --slots 3 --per-slot 1 --separate-slots sh -c \
        '[ $PCL_RANK != 2 ] || until [ -e go ]; do sleep 0.1; done; exec ./mpi_check'
    await status_has '^a fence waits for rank 2 \(slot 2 on .*never called MPI_Init or PMIx_Init$'
    expect_equal "$(rows | head -n 1 | cut -d ' ' -f 1)" 2
    await status_json_has '.ranks[] | any(.odd[]; . == "awaited")' false false true
    end_job
}

test_the_rank_that_open_mpi_waits_for_is_named() {
    check_fence openmpi
}

test_the_rank_that_mpich_waits_for_is_named() {
    check_fence mpich
}

test_missing_slots_are_named_and_so_is_one_that_does_not_answer() {
    write_sleeper
    start_job --slot 0/4 --rendezvous rendezvous --per-slot 1 ./sleeper
    start_slot 2 4 --per-slot 1 ./sleeper
    await status_has '^slots 1,3 are missing; 2 of 4 have joined$'
    status_json_is '.phase, .slots[].state, (.ranks | length)' joining joined missing joined missing 0
    start_slot 1 4 --per-slot 1 ./sleeper
    start_slot 3 4 --per-slot 1 ./sleeper
    await has_lines 4 ready out.0
    kill -STOP "${PIDS[3]}"
    await status_json_has '.slots[].state, .ranks[].state' \
        joined joined joined silent running running running unknown
    await status_has "^slot 3 on $HOST did not answer$"
    kill -CONT "${PIDS[3]}"
    end_job
}

test_a_scripts_steps_are_listed() {
    write_sleeper
    cat >job <<'END'
#!/bin/bash
mpirun -n 2 ./sleeper >step.out &
until [[ -e rank.1 ]]; do sleep 0.05; done
mpirun -n 2 echo second &
echo 'the script waits'
wait
END
    start_job --slots 2 --per-slot 1 --script job
    await status_json_has '.steps[] | .step, .phase, .command' 1 running ./sleeper null waiting echo second
    await status_has '^  ready 1$'
    expect_lines 1 '^the job script \(process [0-9]+\): ' out
    expect_lines 1 '^step 1: running, 2 ranks: ./sleeper$' out
    expect_lines 1 '^a step waits for CPUs or GPUs: echo second$' out
    expect_lines 1 '^  the script waits$' out
    await status_json_has '.ranks[] | .world, .step, .rank' 1 1 0 1 1 1
    end_job
}

# Three clients ask four times each.  Their answers go to "out".
ask_at_once() {
    local i askers=()
    for i in 1 2 3; do
        (for _ in 1 2 3 4; do launcher --status "pid:${PIDS[0]}"; done >"out.ask$i" 2>"err.ask$i") &
        askers+=($!)
    done
    for i in "${askers[@]}"; do wait "$i"; done
    cat out.ask? >out
    expect_lines 12 '^(joining|preparing|running).*, started ' out
}

# On a busy machine a slot can answer too late, so the test has three tries.
test_a_job_survives_queries_while_its_steps_come_and_go() {
    printf '%s\n' '#!/bin/bash' 'until [[ -e go ]]; do mpirun -n 1 true & mpirun -n 1 sleep 0.1; wait; done' >job
    start_job --slots 3 --per-slot 1 --script job
    for _ in 1 2 3; do
        ask_at_once
        grep -q 'did not answer' out || break
    done
    expect_lines 0 ' unknown ' out
    end_job
}

test_a_job_is_found_as_users_type_it_or_is_said_to_be_unknown() {
    write_sleeper
    start_job -n 1 ./sleeper
    launch 0 --status "${PIDS[0]}"
    launch 0 --status " PID:${PIDS[0]}"$'\r'
    launch 125 --status pid:$$
    expect_message "no launcher of slot 0 on this machine has the PID $$"
    launch 125 --status alice
    expect_message "'alice' does not name a job; give the id that condor_q or squeue shows"
    launch 125 --status --json "${PIDS[0]}"
    expect_message "--status needs a job's id as the next word, not '--json'"
    launch 125 --status "${PIDS[0]}" --stacks "${PIDS[0]}"
    expect_message 'only one --status or --stacks'
    launch 125 --status pid:$$ --json
    expect_equal "$(jq -c '[.phase, .ranks]' out)" '["unknown",[]]'
    end_job
}

tap_main "$@"
