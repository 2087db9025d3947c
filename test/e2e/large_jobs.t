#!/bin/bash
# Jobs whose tree has several levels: slots that admit others for slot 0, and
# replies that are combined on their way up.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"
# shellcheck source=test/lib/timing.sh
. "$(dirname "$0")/../lib/timing.sh"

RECORD=rendezvous/pmix_condor_launch.record
PROXIES=rendezvous/pmix_condor_launch.proxies
# In the smallest job that has proxies, slot 0 admits 11 children and 11 proxies.
COUNT=128
FIRST_LATE=23

# start_range FIRST LAST ARGUMENT...
start_range() {
    local slot
    for ((slot = $1; slot <= $2; slot++)); do start_slot "$slot" "$COUNT" "${@:3}"; done
}

start_proxies() {
    start_range 0 $((FIRST_LATE - 1)) "$@"
    await has_lines 11 . "$PROXIES"
}

# Connects to the first proxy as a launcher of protocol version 127.
greet_a_proxy_in_another_version() {
    local proxy port
    command -v openssl >/dev/null || return 0
    read -r _ proxy _ port _ <"$PROXIES"
    printf '\177' | timeout "$WAIT_LIMIT" openssl s_client -quiet -connect "127.0.0.1:$port" \
        -psk_identity "pmix_condor_launch slot $proxy" \
        -psk "$(sed -n 's/^secret //p' $RECORD | tr -d '\n' | od -An -v -tx1 | tr -d ' \n')" >reply || :
    [[ -s reply ]] || fail "the proxy did not send its own version"
}

test_proxies_admit_the_later_slots_and_refuse_a_duplicate_and_another_version() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under sanitizers and valgrind"
    local arguments=(-v --timing -n 3 pmix_client fence) launcher=("${LAUNCHER[@]}")
    start_proxies "${arguments[@]}"
    greet_a_proxy_in_another_version
    start_range $FIRST_LATE $((COUNT - 2)) "${arguments[@]}"
    await has_lines $((COUNT - 1)) 'has joined' err.0
    # In the same session, a second launcher of a slot would wait for its turn.
    LAUNCHER=(setsid -w bash -c '"$@"; exit' - "${launcher[@]}")
    launch 125 --slot 50/$COUNT --rendezvous rendezvous true
    expect_message "already has a slot 50"
    LAUNCHER=("${launcher[@]}")
    start_range $((COUNT - 1)) $((COUNT - 1)) "${arguments[@]}"
    finish 0
    expect_sorted out.0 {0..2}' ok'
    expect_few_handshakes err.0
    expect_equal "$(ls -A rendezvous)" ''
}

# The slots with the highest numbers are the first to find the record.  They wait only 2 s,
# which a busy machine can exceed, so the test has three tries.
test_slots_that_come_before_the_list_wait_for_it() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under sanitizers and valgrind"
    export PCL_RENDEZVOUS_ID=job
    for _ in 1 2 3; do
        start_range 40 $((COUNT - 1)) --timing true
        start_range 1 39 --timing true
        start_range 0 0 --timing true
        finish 0
        if has_few_handshakes err.0; then break; fi
    done
    expect_few_handshakes err.0
}

test_a_slot_joins_although_the_list_never_comes() {
    export PCL_RENDEZVOUS_ID=job
    start_range 0 0 -v true
    start_range 99 99 true
    await grep -qs 'slot 99 .* has joined' err.0
    kill "${PIDS[0]}"
    finish 143
}

# Without an id, slot 0 can leave no note for a slot that it has not met.
test_a_slot_that_could_not_learn_of_a_failure_does_not_wait_for_the_list() {
    start_range 0 0 -v --timing true
    await test -s $RECORD
    start_range 99 99 true
    await grep -qs 'slot 99 .* has joined' err.0
    kill "${PIDS[0]}"
    finish 143
    expect_equal "$(timing_figure 'other slots:' err.0)" 1
}

test_a_job_that_has_failed_lists_its_proxies_at_once() {
    export PCL_RENDEZVOUS_ID=job
    start_range 0 0 --unknown true
    await has_lines 1 '^[0-9a-f]+$' rendezvous/pmix_condor_launch.job.proxies
    start_range 100 105 true
    finish 125
}

# Too few slots can listen for there to be a list.
test_a_range_of_too_few_ports_gives_one_message() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under sanitizers and valgrind"
    launch 125 --slots $COUNT --per-slot 1 --ports 25000-25019 true
    expect_message 'no port from 25000 to 25019 is free'
}

test_a_tree_of_hosts_has_proxies() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under sanitizers and valgrind"
    echo text >input
    launch 0 --slots $COUNT --per-slot 1 --sync on --broadcast input --timing cat input
    expect_lines $COUNT '^text$' out
    expect_few_handshakes err
}

# --timing reports the last attempt.
test_the_proxies_admit_the_slots_again_after_each_restart() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under sanitizers and valgrind"
    launch 0 --slots $COUNT --per-slot 1 --restarts 2 --timing \
        sh -c '[ $PCL_RESTART = 2 ] && echo ran || [ $PCL_RANK != 77 ] || kill -KILL $$'
    expect_lines $COUNT '^ran$' out
    expect_few_handshakes err
}

# Nothing listens on port 1.
test_a_slot_that_cannot_reach_its_proxy_joins_at_slot_0() {
    start_proxies -v --timing true
    awk '{ $4 = 1; print }' "$PROXIES" >unreachable
    cat unreachable >"$PROXIES"
    start_range 99 99 true
    await grep -qs 'slot 99 .* has joined' err.0
    kill "${PIDS[0]}"
    finish 143
    (($(timing_figure handshakes: err.0) >= FIRST_LATE))
    expect_equal "$(ls -A rendezvous)" ''
}

# join_after_a_drop: the list names a port that drops slot 99's first connection, and then
# gets its real ports back.  The job is ended when that slot has joined.
join_after_a_drop() {
    start_proxies -v --timing true
    python3 - "$PROXIES" <<'END' &
import pathlib, re, socket, sys
path = pathlib.Path(sys.argv[1])
real = path.read_text()
with socket.create_server(("127.0.0.1", 0)) as server:
    server.settimeout(90)
    port = server.getsockname()[1]
    path.write_text(re.sub(r"(?m)^(\S+ \S+ \S+) .*", rf"\1 {port}", real))
    pathlib.Path("listening").touch()
    with server.accept()[0]:
        path.write_text(real)
END
    await test -e listening
    start_range 99 99 true
    await grep -qs 'slot 99 .* has joined' err.0
    kill "${PIDS[0]}"
    finish 143
}

test_a_slot_that_its_proxy_drops_tries_the_proxy_again() {
    local -x PCL_RENDEZVOUS_ID=job
    local PROXIES=rendezvous/pmix_condor_launch.job.proxies
    join_after_a_drop
    expect_equal "$(timing_figure handshakes: err.0)" $((FIRST_LATE - 1))
}

test_a_slot_that_could_not_learn_of_a_failure_does_not_try_its_proxy_again() {
    join_after_a_drop
    expect_equal "$(timing_figure handshakes: err.0)" $FIRST_LATE
}

test_a_proxy_that_is_killed_ends_the_job() {
    local proxy
    start_proxies -v true
    start_range 50 60 true
    await has_lines $((FIRST_LATE + 11)) 'has joined' err.0
    proxy=$(awk 'NR == 1 { print $2 }' "$PROXIES")
    kill -KILL "${PIDS[proxy]}"
    finish 137 "$proxy"
    finish 75
    expect_lines 1 "slot $proxy .*was lost" err.0
}

# Joining takes up to 3 messages from a slot, and 1 to it.  Without bundles, the rest
# would take another 7 and 2, besides the 8 copies of each broadcast.
test_slot_0_exchanges_bundles_with_its_children() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "too slow under sanitizers and valgrind"
    launch 0 --slots 64 --per-slot 1 --separate-slots --sync on --timing true
    (($(timing_figure received err) < 6 * 64))
    (($(timing_figure sent err) < 3 * 64))
}

# Slots 1 to 10 expect a flat tree, and so do not listen for children.
test_only_slot_0_needs_the_option_that_makes_a_tree_of_hosts() {
    local COUNT=12
    echo text >input
    start_range 1 10 --per-slot 1 pmix_client fence
    start_range 11 11 --per-slot 1 --broadcast input pmix_client fence
    start_range 0 0 --per-slot 1 --broadcast input pmix_client fence
    finish 0
    expect_sorted out.0 {0..11}' ok'
}

test_a_crash_in_a_deep_slot_is_the_cause() {
    local mpi
    for mpi in openmpi mpich; do
        build_mpi $mpi mpi_fault
        launch 139 --slots 18 --per-slot 1 ./mpi_fault 17 segv
        expect_message 'rank 17 \(slot 17 .* was killed by SIGSEGV'
    done
}

# The other slots' replies are held, and the leader needs them to tell who is left.
test_the_slot_that_outlasts_the_others_is_named() {
    start 0 --slots 20 --per-slot 1 --grace 6 sh -c '
        trap "[ $PCL_RANK = 19 ] || exit 0" TERM; echo ready; while :; do sleep 1000 & wait; done'
    await has_lines 20 ready out.0
    kill "${PIDS[0]}"
    finish 137
    expect_message 'slot 19 .* was still running' err.0
}

test_steps_follow_each_other_in_a_deep_tree() {
    printf '%s\n' '#!/bin/bash -e' 'for i in 1 2 3; do mpirun -n 20 pmix_client fence; done' \
        'for i in {1..20}; do mpirun -n 1 echo alone & done; wait' >job.sh
    chmod +x job.sh
    launch 0 --slots 20 --script job.sh
    expect_lines 60 ' ok$' out
    expect_lines 20 '^alone$' out
}

tap_main "$@"
