#!/bin/bash
# Without the secret no one gets in, and the secret stays where it is put.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

RECORD=meet/pmix_condor_launch.record

# Slot 0 of two waits for its peer at PORT, with SECRET.
open_door() {
    start_slot 0 2 -n 2 "$@"
    await grep -qsx end $RECORD
    PORT=$(awk '$1 == "contact" { print $3 }' $RECORD)
    SECRET=$(awk '$1 == "secret" { print $2 }' $RECORD)
}

expect_undisturbed() {
    start_slot 1 2 echo x
    finish 0
    expect_sorted out.0 x x
    [[ ! -s err.0 ]]
}

# call SECRET: a TLS client of slot 0, which sends stdin and prints the answer
call() {
    command -v openssl >/dev/null || skip "no openssl"
    timeout "$PATIENCE" openssl s_client -quiet -connect "127.0.0.1:$PORT" \
        -psk_identity 'pmix_condor_launch slot 0' \
        -psk "$(printf %s "$1" | od -An -v -tx1 | tr -d ' \n')" "${@:2}" 2>>tls.log || :
}

# The idle calls are a background process's, and last until the test ends.
pester() {
    local i
    for i in {1..20}; do
        head -c $((i * i * 100)) /dev/urandom >"/dev/tcp/127.0.0.1/$PORT" || :
    done
    (
        for i in {1..600}; do exec {idle}<>"/dev/tcp/127.0.0.1/$PORT"; done
        printf x >&"$idle"
        touch pestering
        while [[ -e $CASE ]]; do sleep 0.1; done
    ) &
    await test -e pestering
}

test_garbage_and_idle_callers_change_nothing() {
    LAUNCHER=(prlimit --nofile=100 "${LAUNCHER[@]}")
    open_door echo x
    pester
    expect_undisturbed
}

test_garbage_and_idle_callers_do_not_stall_pmix() {
    write_sleeper
    start 0 -n 1 sh -c 'echo ${PMIX_SERVER_URI4##*:} >port; ./sleeper; exec pmix_client fence'
    await has_lines 1 ready out.0
    PORT=$(<port) pester
    touch go
    finish 0
    expect_lines 1 '^0 ok' out.0
}

test_a_wrong_key_or_an_old_tls_gets_no_byte() {
    open_door echo x
    expect_equal "$(printf '\1' | call "${SECRET//?/0}" | wc -c)" 0
    expect_equal "$(printf '\1' | call "$SECRET" -tls1_2 | wc -c)" 0
    expect_undisturbed
}

test_another_jobs_launcher_cannot_join() {
    open_door echo x
    mkdir -m 700 other
    (umask 77 && sed "s/$SECRET/${SECRET//?/0}/" $RECORD >"other/${RECORD##*/}")
    launch 75 --slot 1/2 --rendezvous other --join-timeout 1 touch started
    [[ ! -e started ]]
    expect_undisturbed
}

test_another_mesh_version_is_refused_by_both() {
    open_door true
    printf '\177' | call "$SECRET" >answer
    finish 125
    expect_message "mesh versions [0-9]+ and 127; use the same release" err.0
    [[ -s answer ]] || fail "the caller was not told our version"
}

test_the_secret_is_private_and_reaches_no_rank_or_log() {
    local spy=(sh -c 'env; cat /proc/$PPID/cmdline /proc/$PPID/environ; ls meet; grep -r . $TMPDIR')
    open_door -v "${spy[@]}"
    expect_equal "$(stat -c %a $RECORD)" 600
    start_slot 1 2 "${spy[@]}"
    finish 0
    expect_lines 2 '^PCL_RANK=' out.0
    if grep -rae "$SECRET" -e '^pmix_condor_launch.record$' .; then fail leaked; fi
}

test_a_record_that_is_not_private_is_refused() {
    local slot
    echo precious >target
    for slot in 0 1; do
        install -m 644 /dev/null $RECORD
        launch 125 --slot $slot/2 --rendezvous meet true
        expect_message "is not a private file"
        ln -sf ../target $RECORD
        launch 125 --slot $slot/2 --rendezvous meet true
        expect_message "cannot open"
        rm $RECORD
    done
    expect_sorted target precious
}

# The server's address is no secret from the host's other users.
test_a_pmix_client_needs_the_namespace() {
    write_sleeper
    start 0 -n 1 sh -c 'export -p >exports; ./sleeper; exec pmix_client fence'
    await has_lines 1 ready out.0
    grep -qE 'PMIX_NAMESPACE=.pcl-[0-9a-f]{32}' exports
    if sh -c '. ./exports; PMIX_NAMESPACE=pcl-guess exec pmix_client abort 9' 2>refusal; then
        fail "it got in"
    fi
    expect_lines 1 'PMIx_Init' refusal
    touch go
    finish 0
    expect_lines 1 '^0 ok' out.0
}

tap_main "$@"
