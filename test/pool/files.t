#!/bin/bash
# Tests of which files reach the submit directory, on a pool with static slots.
# The README's names for the output, without $(Node), are the default here.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# run STATUS SLOTS ARGUMENTS [LINE...]: runs a job, which must start only once.
run() {
    submit "$2" "$3" 'output = out' 'error = err' "${@:4}"
    expect_exit "$1"
    expect_lines 1 'Node 0 executing' log
}

# Ranks that run ./write print each file's checksum, and wait for one another.
write_script() {
    script write <<'END'
mkdir -p res
head -c "$1" /dev/urandom >"big.$PCL_RANK"
echo "$PCL_SLOT" | tee trace >"res/part.$PCL_RANK"
[[ $PCL_RANK != 0 ]] || echo all >summary
sha256sum "big.$PCL_RANK" "res/part.$PCL_RANK"
touch "$HERE/ready.$PCL_RANK"
until [[ $(find "$HERE" -name 'ready.*' | wc -l) == "$PCL_SIZE" ]]; do sleep 0.05; done
eval "$2"
END
    INPUTS='transfer_input_files = write'
}

expect_only_slot_0_sent_files() {
    expect_equal "$(awk '/^015 / { node = $6 } node && /Run Bytes Sent By Node/ { sum += $1 }
        /^\.\.\./ { node = "" } END { print sum + 0 }' log)" 0
}

check_default_outputs() {
    write_script
    run 0 6 './write 50000000' "$INPUTS" "$1"
    expect_lines 6 ' big' out
    grep ' big' out | sha256sum --quiet -c
    expect_equal "$(cat trace trace.slot{1..5} | xargs)" '0 1 2 3 4 5'
    expect_lines 2 . err
    expect_lines 1 'different files named trace; ' err
    expect_lines 1 'will not return res; .*: transfer_output_files = res, big.0, .*, summary, trace, .*trace.slot5$' err
    expect_only_slot_0_sent_files
}

check_listed_outputs() {
    write_script
    run 0 6 "--sync-exclude trace --strict ./write 1" "$INPUTS" 'transfer_output_files = summary, res' "$1"
    expect_lines 6 ' res' out
    grep ' res' out | sha256sum --quiet -c
    expect_equal "$(cat summary err)" all
    [[ ! -e big.0 && ! -e big.1 ]]
    expect_only_slot_0_sent_files
}

check_failure_and_timeout() {
    write_script
    run 3 3 "./write 5000000 'test \$PCL_RANK = 2 && exit 3; sleep 1000'" "$INPUTS" "$1"
    expect_lines 3 ' big' out
    grep ' big' out | sha256sum --quiet -c
    rm big.* ready.*
    run 124 3 "--timeout 4 ./write 5000000 'sleep 1000'" "$INPUTS" "$1"
    grep ' big' out | sha256sum --quiet -c
}

test_all_new_files_return_whole() {
    check_default_outputs ''
}

test_all_new_files_return_whole_if_the_job_waits_for_all() {
    check_default_outputs "$WAIT_FOR_ALL"
}

test_a_listed_output_may_come_from_any_slot() {
    check_listed_outputs ''
}

test_a_listed_output_may_come_from_any_slot_if_the_job_waits_for_all() {
    check_listed_outputs "$WAIT_FOR_ALL"
}

test_files_return_after_a_failure_or_timeout() {
    check_failure_and_timeout ''
}

test_files_return_after_a_failure_or_timeout_if_the_job_waits_for_all() {
    check_failure_and_timeout "$WAIT_FOR_ALL"
}

test_a_listed_output_that_no_rank_made_is_named() {
    run 125 1 "--strict sh -c 'mkdir -p var a,b; touch made var/result a,b/result'" 'transfer_output_files = made, forgotten'
    expect_lines 1 "will not return a,b, var; no list can name 'a,b', " err
    rm made
    run 125 3 '--strict touch made' 'transfer_output_files = made, forgotten, d/nested'
    expect_lines 1 'no rank made forgotten, d/nested, which transfer_output_files lists' err
    [[ -f made && ! -e forgotten && ! -e nested ]]
}

# With all of chirp disabled, the launchers fail before they have a slot.
# Without chirp, every slot returns its own message.  HTCondor may cut one of those transfers
# short, so a file that they shared could end up empty.
test_an_early_error_does_not_make_a_job_with_listed_outputs_run_again() {
    local policy
    for policy in '' "$WAIT_FOR_ALL"; do
        run 125 3 true '+Want'{IOProxy,RemoteUpdates,DelayedUpdates}' = false' \
            'transfer_output_files = result' 'error = err.$(Node)' "$policy"
        expect_message 'chirp is disabled' err.0
    done
}

test_a_check_or_dry_run_of_a_job_with_listed_outputs_runs_once() {
    user ap sh -c 'echo old >input'
    run 0 3 --check 'transfer_input_files = input' 'transfer_output_files = input, result'
    expect_lines 1 'CHECK +RESULT' out
    run 0 3 '--dry-run true' 'transfer_output_files = result' "$WAIT_FOR_ALL"
    expect_lines 1 '^3 ranks in 3 slots' out
    [[ $(<input) == old && ! -e result ]]
}

test_files_that_htcondor_cannot_send_do_not_make_the_job_run_again() {
    script make <<'END'
[[ $PCL_SLOT == 1 ]] || exit 0
mkdir -p res/d
echo text | tee res/d/file >res/closed
chmod 0 res/closed
ln -s d res/latest
ln -s latest/file res/indirect
ln -s d/file res/direct
ln -s nowhere dangling
END
    run 125 2 ./make "$WAIT_FOR_ALL" 'transfer_input_files = make' 'transfer_output_files = res, dangling'
    expect_lines 1 "slot 1 on .*: cannot read 'res/closed'" err
    expect_lines 1 'left out: dangling, res/latest, res/indirect$' err
    expect_equal "$(cat res/d/file res/direct | xargs)" 'text text'
}

test_a_changed_input_is_not_overwritten_by_a_stale_copy() {
    user ap sh -c 'echo old >input'
    run 0 3 "sh -c 'test \$PCL_SLOT != 1 || echo new >input'" "$WAIT_FOR_ALL" \
        'transfer_input_files = input' 'transfer_output_files = input'
    expect_equal "$(cat input err)" new
}

test_outputs_that_are_named_by_node_still_return() {
    run 0 3 "--strict sh -c 'echo \$PCL_SLOT | tee own.\$PCL_SLOT >mapped'" "$WAIT_FOR_ALL" \
        'transfer_output_files = own.$(Node), mapped' 'transfer_output_remaps = "mapped = mapped.$(Node)"'
    expect_equal "$(cat own.{0,1,2} mapped.{0,1,2} err | xargs)" '0 1 2 0 1 2'
}

test_a_script_in_every_slot_finds_its_own_files_after_a_launch() {
    script job <<'END'
/share/bin/pmix_condor_launch sh -c 'echo $PCL_SLOT >raw'
cp raw "cooked.$_CONDOR_PROCNO"
/share/bin/pmix_condor_launch --sync on sh -c 'echo $PCL_SLOT >part.$PCL_SLOT'
echo part.* >>"cooked.$_CONDOR_PROCNO"
END
    submit 2 '' 'executable = job' "$WAIT_FOR_ALL"
    expect_exit 0
    expect_equal "$(cat cooked.{0,1} err.* | xargs)" '0 part.0 part.1 1 part.1'
}

test_nothing_moves_on_a_shared_file_system() {
    run 0 3 "--strict --timing sh -c 'echo \$PCL_SLOT >>shared'" 'should_transfer_files = no' \
        'requirements = TARGET.FileSystemDomain =!= undefined' 'output = out.$(Node)' 'error = err.$(Node)'
    expect_sorted shared 0 1 2
    expect_lines 0 'stage-' err.0
    expect_equal "$(echo shared*)" shared
}

test_without_sync_the_risks_get_a_warning() {
    local write="--sync off sh -c 'echo x >result.\$PCL_SLOT'"
    run 0 3 "$write"
    expect_message 'such as result.[12] in slot [12]; .*ParallelShutdownPolicy = "WAIT_FOR_ALL"'
    rm result.*
    run 0 3 "$write" "$WAIT_FOR_ALL"
    expect_no_message err
    expect_equal "$(echo result.*)" "$(echo result.{0,1,2})"
}

received_bytes() {
    pool sh "$1" cat /sys/class/net/eth0/statistics/rx_bytes
}

test_a_broadcast_enters_each_host_once_and_does_not_come_back() {
    local node size=30000000
    local -A before
    mkdir -p data/sub
    head -c $size /dev/urandom >mesh
    echo text >'data/sub/two words'
    cp "$SUITE_PARENT/bin/pmix_client" .
    touch -d 2001-02-03 mesh
    for node in "${NODES[@]}"; do before[$node]=$(received_bytes "$node"); done
    run 0 9 "--strict --broadcast mesh --broadcast data --broadcast pmix_client sh -ec './pmix_client fence; sha256sum mesh data/sub/*'"
    for node in "${NODES[@]}"; do
        (($(received_bytes "$node") - before[$node] < 3 * size / 2)) || fail "$node got the file twice"
    done
    expect_lines 9 ' mesh$' out
    grep -E ' (mesh|data)' out | sha256sum --quiet -c
    expect_equal "$(date -r mesh +%F)" 2001-02-03
    run 125 2 '--broadcast absent true'
    expect_message "--broadcast absent: cannot read 'absent': No such file"
    run 125 1 '--broadcast mesh true' '+WantIOProxy = false'
    expect_message 'cannot read the submit directory: .*WantIOProxy = true'
}

# The ranks change their slots at each start, and check every rank's file.  The
# third start waits to be evicted.
check_checkpoints() {
    local host
    script step <<'END'
set -e
mkdir -p state
step=$(cat "state/$PCL_RANK" 2>/dev/null || echo 0)
((step == 0)) || [[ $(cat state/{0,1,2} top | xargs) == "$step $step $step $step" ]]
./pmix_client fence >/dev/null
echo $((step + 1)) >"state/$PCL_RANK"
((PCL_RANK != step % 3)) || echo $((step + 1)) >top
if ((step == 2)) && [[ ! -e $HERE/evicted ]]; then
    uname -n >"$HERE/host.$PCL_RANK"
    sleep 1000
fi
echo "rank $PCL_RANK did step $step"
exit $((step < 3 ? 85 : 0))
END
    submit 3 '--per-slot 1 --strict ./step' 'transfer_input_files = step, /share/bin/pmix_client' \
        'checkpoint_exit_code = 85' 'transfer_checkpoint_files = state, top' 'request_cpus = 3' \
        'transfer_output_files = state, top' 'on_exit_remove = ExitCode =!= 75' 'output = out' 'error = err' "$1"
    await test -s host.0 -a -s host.1 -a -s host.2
    touch evicted
    host=$(<"host.$2")
    pool sh "$host" condor_vacate
    expect_exit 0
    expect_equal "$(cat state/{0,1,2} top | xargs)" '4 4 4 4'
    expect_sorted out 'rank '{0,1,2}' did step '{0,1,2,3}
}

test_a_checkpoint_survives_the_eviction_of_slot_0() {
    check_checkpoints '' 0
}

test_a_checkpoint_survives_an_eviction_if_the_job_waits_for_all() {
    check_checkpoints "$WAIT_FOR_ALL" 1
}

test_a_listed_broadcast_and_what_preceded_a_checkpoint_return() {
    user ap sh -c 'echo old >mesh'
    run 0 1 '--strict --broadcast mesh true' 'transfer_output_files = mesh'
    script step <<'END'
step=$(cat count 2>/dev/null || echo 0)
echo $((step + 1)) >count
((step != 0 || PCL_SLOT != 1)) || echo new | tee mesh
((step == 0 || PCL_SLOT != 0)) || cat mesh
exit $((step < 2 ? 85 : 0))
END
    submit 2 '--strict --output local --broadcast mesh --broadcast step ./step' 'checkpoint_exit_code = 85' "$WAIT_FOR_ALL"
    expect_exit 0
    expect_equal "$(cat out.0 out.1 mesh | xargs)" 'new new new new'
}

test_a_checkpoint_whose_files_are_named_by_node_survives_an_eviction() {
    script step <<'END'
[[ -e state.$PCL_SLOT ]] || { echo "$PCL_SLOT" >"state.$PCL_SLOT"; touch "$HERE/fresh.$PCL_SLOT"; exit 85; }
[[ -e $HERE/evicted ]] || { touch "$HERE/saved.$PCL_SLOT"; sleep 1000; }
END
    submit 2 ./step 'transfer_input_files = step' 'checkpoint_exit_code = 85' "$WAIT_FOR_ALL" \
        'transfer_output_files = state.$(Node)' 'output = out' 'error = err'
    await test -e saved.0 -a -e saved.1
    rm fresh.*
    touch evicted
    user ap condor_vacate_job "$JOB"
    expect_exit 0
    expect_equal "$(cat state.{0,1} | xargs)" '0 1'
    [[ ! -e fresh.0 && ! -e fresh.1 ]]
}

tap_main "$@"
