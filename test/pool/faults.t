#!/bin/bash
# Tests of faults that involve HTCondor, the network or another user.  Each host
# has one static slot of four CPUs.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

ONE_ON_EACH_HOST='request_cpus = 4'

# start_job [OPTIONS [LINE...]]: start three ranks, and set HOST and LAUNCHER to
# slot 1's host and launcher PID.  On SIGTERM, a rank adds its number to the file
# "terminated" and exits 0.  If the file "again" exists, it exits 0 at once.
start_job() {
    script app <<'END'
[[ -e $HERE/again ]] && exec echo second run
trap 'echo $PCL_RANK >>$HERE/terminated; exit 0' TERM
(setsid sleep 1000 &)
echo "$(uname -n) $PPID" >$HERE/slot.$PCL_SLOT
echo $PCL_RANK >>$HERE/started
sleep 1000 & wait
END
    submit 3 "--per-slot 1 ${1:-} app" 'transfer_input_files = app' "$ONE_ON_EACH_HOST" "${@:2}"
    await has_lines 3 . started
    read -r HOST LAUNCHER <slot.1
}

test_a_crash_is_reported_in_stderr_and_the_user_log() {
    submit 3 '--per-slot 1 mpi_fault.openmpi 1 segv' "$ONE_ON_EACH_HOST" "$WAIT_FOR_ALL" \
        'transfer_input_files = /share/bin/mpi_fault.openmpi'
    expect_exit 139
    expect_message 'rank 1 \(slot 1 on n.\) was killed by SIGSEGV' err.0
    expect_lines 1 '^008 .* rank 1 \(slot 1 on n.\) was killed by SIGSEGV' log
}

test_a_killed_launcher_ends_the_job() {
    start_job '' "$WAIT_FOR_ALL"
    pool sh "$HOST" kill -KILL "$LAUNCHER"
    expect_exit 75
    expect_message "slot 1 on $HOST \\(rank 1\\) was lost" err.0
    expect_lines 1 "^008 .* slot 1 on $HOST .* was lost" log
}

test_a_stopped_launcher_does_not_hang_a_job_that_waits_for_all() {
    start_job '--peer-timeout 3' "$WAIT_FOR_ALL"
    pool sh "$HOST" kill -STOP "$LAUNCHER"
    expect_exit 75
    expect_message "slot 1 on $HOST .* silent for 3 s" err.0
}

test_a_silent_link_ends_the_job() {
    start_job '--peer-timeout 3' "$WAIT_FOR_ALL"
    firewall "$HOST" 'iif eth0 ip saddr != 10.213.0.1 drop'
    expect_exit 75
    expect_message "slot 1 on $HOST .* silent for 3 s" err.0
    expect_message "slot 1 lost slot 0: it was silent" err.1
}

test_condor_rm_signals_each_rank_once() {
    start_job
    user ap condor_rm "$JOB"
    await pool_is_clean
    expect_sorted terminated 0 1 2
}

test_condor_hold_signals_each_rank_once() {
    start_job
    user ap condor_hold "$JOB"
    await pool_is_clean
    expect_sorted terminated 0 1 2
    user ap condor_rm "$JOB"
}

test_a_vacated_job_runs_again() {
    start_job
    touch again
    user ap condor_vacate_job "$JOB"
    expect_exit 0
    expect_sorted terminated 0 1 2
    expect_lines 3 'second run' out.0
}

test_the_eviction_of_one_slot_gives_status_75() {
    start_job
    pool sh "$HOST" condor_vacate
    expect_exit 75
    expect_sorted terminated 0 1 2
    expect_message "slot 1 on $HOST was evicted" err.0
}

# HTCondor takes the job for finished if slot 0 is not the last to exit, so the
# test holds slot 1's starter back.  The ranks exit 0.
test_the_eviction_of_slot_0_gives_status_75_if_the_job_waits_for_all() {
    local first starter
    start_job '' "$WAIT_FOR_ALL"
    read -r first _ <slot.0
    starter=$(pool sh "$HOST" ps -o ppid= "$LAUNCHER" | xargs)
    UNDO+=("pool sh $HOST kill -CONT $starter")
    pool sh "$HOST" kill -STOP "$starter"
    pool sh "$first" condor_vacate
    await eval '! pool sh "$first" pgrep condor_starter'
    pool sh "$HOST" kill -CONT "$starter"
    expect_exit 75
    expect_sorted terminated 0 1 2
    expect_lines 1 "^008 .* slot 0 on $first was evicted" log
}

test_a_users_signal_to_slot_0_gives_the_ranks_status_if_the_job_waits_for_all() {
    start_job '' "$WAIT_FOR_ALL"
    read -r HOST LAUNCHER <slot.0
    user "$HOST" kill "$LAUNCHER"
    expect_exit 0
    expect_sorted terminated 0 1 2
}

test_the_example_submit_lines_rerun_an_evicted_job() {
    start_job '' "$(grep -E '^(on_exit_remove|\+Parallel)' "$TEST_DIR/../examples/hello.sub")"
    touch again
    pool sh "$HOST" condor_vacate
    expect_exit 0
    expect_lines 3 'second run' out.0
    expect_lines 1 "^008 .* slot 1 on $HOST was evicted" log
}

test_slots_that_never_join_are_reported() {
    script steps <<'END'
[[ $_CONDOR_PROCNO == 0 ]] || exit 0
exec /share/bin/pmix_condor_launch --join-timeout 1 true
END
    submit 3 '' 'executable = steps'
    expect_exit 75
    expect_message 'slots 1-2 of 3 did not join within 1 s.*--local' err.0
}

test_disabled_chirp_is_reported() {
    local line
    for line in '+WantIOProxy = false' '+WantRemoteUpdates = false'; do
        submit 2 true "$line"
        expect_exit 125
        expect_message 'chirp is disabled; .*ENABLE_CHIRP' err.0
    done
}

test_a_firewall_is_reported_and_the_ports_option_fixes_it() {
    local node
    for node in "${NODES[@]}"; do
        firewall "$node" 'iif eth0 tcp flags == syn tcp dport != { 9618, 9700-9709 } drop'
    done
    submit 3 '--join-timeout 8 true' "$ONE_ON_EACH_HOST"
    expect_exit 75
    expect_message 'slot [12] on n. cannot connect to slot 0 \(10.213.0.. port .*firewall.*--ports' err.0
    submit 3 '--ports 9700-9709 true' "$ONE_ON_EACH_HOST"
    expect_exit 0
}

test_the_secret_is_in_no_ad_log_or_returned_file() {
    script steps <<'END'
[[ $_CONDOR_PROCNO == 0 ]] || until [[ -e $HERE/go ]]; do sleep 0.05; done
exec /share/bin/pmix_condor_launch -v sh -c 'env; grep -r . . >sandbox.$PCL_RANK; ps -e ww'
END
    submit 3 '' 'executable = steps' "$WAIT_FOR_ALL"
    await has_record
    local secret host
    await eval 'secret=$(pool sh ap sh -c "grep -rh ^secret /var/spool/condor/*/")'
    expect_equal "$(pool sh ap find /var/spool/condor -name '*record' -printf %m)" 600
    touch go
    expect_exit 0
    [[ -s sandbox.2 && ${#secret} == 71 ]]
    if grep -r "${secret#* }" .; then fail "the secret is in a returned file"; fi
    for host in ap "${NODES[@]}"; do
        if pool sh "$host" grep -rl "${secret#* }" /var/{log,spool}/condor; then
            fail "the secret is in HTCondor's logs or spool on $host"
        fi
    done
}

test_another_user_cannot_connect_with_a_ranks_environment() {
    script app <<'END'
export -p >$HERE/exports
until [[ -e $HERE/go ]]; do sleep 0.05; done
exec /share/bin/pmix_client fence
END
    user n1 /share/bin/pmix_condor_launch -n 1 ./app >out 2>err &
    await grep -qs PMIX_NAMESPACE exports
    # In a user namespace, the other user can claim to have the job's user id.
    if pool sh n1 setpriv --reuid 4001 --regid 4001 --clear-groups \
        unshare --map-user 4000 --map-group 4000 \
        bash -c ". $HERE/exports; /share/bin/pmix_client abort 9" 2>err.other_user; then
        fail "the PMIx server accepted another user's client"
    fi
    expect_lines 1 PMIx_Init err.other_user
    touch go
    wait $!
    expect_sorted out '0 ok'
}

test_another_users_rendezvous_record_is_refused() {
    local slot mode
    mkdir rendezvous
    for mode in 600 666; do
        install -m $mode -o 4001 /dev/null rendezvous/pmix_condor_launch.record
        for slot in 0 1; do
            if user n1 /share/bin/pmix_condor_launch --slot $slot/2 --rendezvous rendezvous true 2>err; then
                fail "the launcher accepted another user's record"
            fi
            expect_message 'belongs to another user'
        done
    done
    [[ ! -s rendezvous/pmix_condor_launch.record ]]
}

tap_main "$@"
