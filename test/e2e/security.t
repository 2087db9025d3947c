#!/bin/bash
# Authentication of the mesh and of PMIx clients.  A peer without the job's
# secret cannot join or disturb the job, and the secret does not leak.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

RECORD=rendezvous/pmix_condor_launch.record

# start_slot_0 ARGUMENT...: starts slot 0 of two, and sets PORT and SECRET from
# its rendezvous record.
start_slot_0() {
    start_slot 0 2 -n 2 "$@"
    await grep -qsx end $RECORD
    PORT=$(awk '$1 == "contact" { print $3 }' $RECORD)
    SECRET=$(awk '$1 == "secret" { print $2 }' $RECORD)
}

# Starts slot 1.  The job must then run normally, with no message.
expect_job_to_succeed() {
    start_slot 1 2 echo x
    finish 0
    expect_sorted out.0 x x
    [[ ! -s err.0 ]]
}

# tls_client SECRET [OPTION...]: connects to slot 0, sends stdin and prints the
# reply.
tls_client() {
    command -v openssl >/dev/null || skip "no openssl"
    timeout "$WAIT_LIMIT" openssl s_client -quiet -connect "127.0.0.1:$PORT" \
        -psk_identity 'pmix_condor_launch slot 0' \
        -psk "$(printf %s "$1" | od -An -v -tx1 | tr -d ' \n')" "${@:2}" 2>>tls.log || :
}

# Sends random bytes to PORT, and then opens 600 idle connections.  A background
# process keeps those open until the test ends.
send_garbage_and_idle() {
    local i
    for i in {1..20}; do
        head -c $((i * i * 100)) /dev/urandom >"/dev/tcp/127.0.0.1/$PORT" || :
    done
    (
        for i in {1..600}; do exec {idle}<>"/dev/tcp/127.0.0.1/$PORT"; done
        printf x >&"$idle"
        touch connections_open
        while [[ -e $CASE ]]; do sleep 0.1; done
    ) &
    await test -e connections_open
}

test_garbage_and_idle_connections_do_not_disturb_the_mesh() {
    LAUNCHER=(prlimit --nofile=100 "${LAUNCHER[@]}")
    start_slot_0 echo x
    send_garbage_and_idle
    expect_job_to_succeed
}

test_garbage_and_idle_connections_do_not_stall_the_pmix_server() {
    write_sleeper
    start 0 -n 1 sh -c 'echo ${PMIX_SERVER_URI4##*:} >port; ./sleeper; exec pmix_client fence'
    await has_lines 1 ready out.0
    PORT=$(<port) send_garbage_and_idle
    touch go
    finish 0
    expect_lines 1 '^0 ok' out.0
}

# The header announces 1,000 bytes, so OpenPMIx's thread waits for the rest.
test_a_job_ends_while_openpmix_waits_for_a_handshake() {
    write_sleeper
    start 0 -n 1 sh -c 'echo ${PMIX_SERVER_URI4##*:} >port; ./sleeper'
    await has_lines 1 ready out.0
    block_pmix_server "$(<port)"
    await has_links 1 0
    touch go
    finish 0
}

test_a_client_with_a_wrong_key_or_tls_1_2_receives_no_data() {
    start_slot_0 echo x
    expect_equal "$(printf '\1' | tls_client "${SECRET//?/0}" | wc -c)" 0
    expect_equal "$(printf '\1' | tls_client "$SECRET" -tls1_2 | wc -c)" 0
    expect_job_to_succeed
}

test_another_jobs_launcher_cannot_join() {
    start_slot_0 echo x
    mkdir -m 700 other
    (umask 77 && sed "s/$SECRET/${SECRET//?/0}/" $RECORD >"other/${RECORD##*/}")
    launch 75 --slot 1/2 --rendezvous other --join-timeout 1 touch started
    [[ ! -e started ]]
    expect_job_to_succeed
}

test_a_protocol_version_mismatch_is_reported_to_both_sides() {
    start_slot_0 true
    printf '\177' | tls_client "$SECRET" >reply
    finish 125
    expect_message "protocol versions [0-9]+ and 127; use the same release" err.0
    [[ -s reply ]] || fail "slot 0 did not send its own version"
}

# The server takes over the port and the record of a slot 0 that was killed.
test_a_slot_refuses_a_slot_0_of_another_protocol_version() {
    command -v openssl >/dev/null || skip "no openssl"
    start_slot_0 true
    kill -KILL "${PIDS[0]}"
    finish 137
    start_slot 1 2 true
    { printf '\177' && await test -s err.1; } |
        timeout "$WAIT_LIMIT" openssl s_server -quiet -nocert -naccept 1 \
            -accept "127.0.0.1:$PORT" -psk_identity 'pmix_condor_launch slot 0' \
            -psk "$(printf %s "$SECRET" | od -An -v -tx1 | tr -d ' \n')" >request 2>tls.log
    finish 125
    expect_message "protocol versions [0-9]+ and 127; use the same release" err.1
    [[ -s request ]] || fail "slot 1 did not send its own version"
}

test_the_secret_is_private_and_reaches_no_rank_or_log() {
    local dump_state=(sh -c 'env; cat /proc/$PPID/cmdline /proc/$PPID/environ; ls rendezvous; grep -r . $TMPDIR')
    start_slot_0 -v "${dump_state[@]}"
    expect_equal "$(stat -c %a $RECORD)" 600
    start_slot 1 2 "${dump_state[@]}"
    finish 0
    expect_lines 2 '^PCL_RANK=' out.0
    if grep -rae "$SECRET" -e '^pmix_condor_launch.record$' .; then
        fail "a rank or a log has the secret or the record"
    fi
}

test_a_record_that_is_not_private_is_refused() {
    local slot
    echo precious >target
    for slot in 0 1; do
        install -m 644 /dev/null $RECORD
        launch 125 --slot $slot/2 --rendezvous rendezvous true
        expect_message "is not a private file"
        ln -sf ../target $RECORD
        launch 125 --slot $slot/2 --rendezvous rendezvous true
        expect_message "cannot open"
        rm $RECORD
    done
    expect_sorted target precious
}

# Other users of the host can find the PMIx server's address, so the address
# alone must not be enough to connect.
test_a_pmix_client_needs_the_namespace() {
    write_sleeper
    start 0 -n 1 sh -c 'export -p >exports; ./sleeper; exec pmix_client fence'
    await has_lines 1 ready out.0
    grep -qE 'PMIX_NAMESPACE=.pcl-[0-9a-f]{32}' exports
    if sh -c '. ./exports; PMIX_NAMESPACE=pcl-guess exec pmix_client abort 9' 2>refusal; then
        fail "a client with the wrong namespace was accepted"
    fi
    expect_lines 1 'PMIx_Init' refusal
    touch go
    finish 0
    expect_lines 1 '^0 ok' out.0
}

tap_main "$@"
