#!/bin/bash
# Tests of --restarts after a failed rank.  test/pool/restarts.t has the batch systems and lost slots.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

check_resume() {
    build_mpi "$1" mpi_resume
    mkdir calm crashing
    (cd calm && launcher --slots 3 -n 4 ../mpi_resume 9 0) >out.calm
    (cd crashing && launcher --slots 3 -n 4 --sync on --restarts 3 "$OLDPWD/mpi_resume" 9 0 3 4 1 7) >out 2>err
    expect_equal "$(grep -v ^step out)" \
        "$(printf 'attempt %d resumes at %d\n' 0 0 1 3 2 6 && grep ^result out.calm)"
    expect_equal "$(grep ^pmix_condor_launch: err | cut -d ' ' -f 2- | sed 's/ (.*)//')" \
        "$(printf 'rank %d was killed by SIGSEGV; restart %d of 3\n' 3 1 1 2)"
    diff -r calm crashing
}

test_open_mpi_resumes_from_the_gathered_files() {
    check_resume openmpi
}

test_mpich_resumes_from_the_gathered_files() {
    check_resume mpich
}

test_the_status_is_that_of_the_last_attempt() {
    launch 5 --restarts 2 -n 1 --usage sh -c 'echo $PCL_RESTART; exit $((3 + PCL_RESTART))'
    expect_equal "$(xargs <out)" '0 1 2'
    expect_lines 2 'exited with status [34]; restart [12] of 2$' err
    expect_lines 1 'exited with status 5; ending the job \(no restart is left\)$' err
    expect_equal "$(grep -n 'usage:' err | head -n 1 | cut -d : -f 1)" 3
    launch 0 -n 1 sh -c 'echo $PCL_RESTART'
    expect_equal "$(<out)" 0
}

test_separate_launchers_in_a_deep_tree_restart_with_the_first_slots_option() {
    local i command=(--per-slot 1 sh -c 'echo $PCL_RESTART; [ $PCL_RANK.$PCL_RESTART != 10.0 ]')
    start_slot 0 11 --restarts 1 "${command[@]}"
    for i in {1..10}; do start_slot "$i" 11 "${command[@]}"; done
    finish 0
    expect_lines 11 '^1$' out.0
    expect_message 'rank 10 .* exited with status 1; restart 1 of 1$' err.0
    expect_equal "$(cat err.[1-9]*; ls -A rendezvous)" ''
}

test_private_directories_start_each_attempt_alike_and_lose_nothing() {
    local i
    cat >rank <<'END'
#!/bin/bash
echo "$PCL_RESTART sees $(cat input latest 2>/dev/null | xargs) and" from.* unwanted*
echo "$PCL_RESTART $PCL_SLOT" >log
touch "from.$PCL_SLOT" "../done.$PCL_RESTART.$PCL_SLOT"
if ((PCL_SLOT == 2 - PCL_RESTART)); then
    echo "version$PCL_RESTART" >latest
    rm -f unwanted
    until [[ $(echo ../done."$PCL_RESTART".*) == *0*1*2 && -e ../done.$PCL_RESTART.0 ]]; do sleep 0.02; done
    exit $((2 - PCL_RESTART))
fi
END
    chmod +x rank
    for i in 0 1 2; do
        mkdir $i && echo input >$i/input && touch $i/unwanted && cd $i
        start $i --slot $i/3 --rendezvous ../rendezvous --per-slot 1 --sync on --sync-exclude 'out.*' \
            --sync-exclude 'err.*' --restarts 2 ../rank
        cd ..
    done
    finish 0
    expect_lines 3 '^1 sees input version0 and from.0 from.1 from.2 unwanted\*$' 0/out.0
    expect_lines 3 '^2 sees input version1 and from.0 from.1 from.2 unwanted\*$' 0/out.0
    expect_equal "$(cat 0/latest 0/log 0/log.slot1* | xargs)" 'version2 2 0 0 1 1 1 2 1'
}

test_a_script_starts_again_with_its_files_and_broadcasts() {
    mkdir job && echo first >table && cd job
    cat >job.sh <<'END'
#!/bin/bash
mpirun -n 3 sh -c 'echo "$PCL_RESTART $(cat table)" part.*; touch part.$PCL_RANK' | sort -u
((PCL_RESTART == 0)) || exit 0
echo second >table
exit 4
END
    chmod +x job.sh
    launch 0 --slots 3 --oversubscribe --sync on --sync-exclude out --sync-exclude err --broadcast ../table \
        --restarts 1 --script job.sh
    expect_equal "$(<out)" $'0 first part.*\n1 second part.0 part.1 part.2'
    expect_message 'exited with status 4; restart 1 of 1$'
}

test_a_file_on_stdin_is_read_again_and_a_pipe_goes_on() {
    local rank=(--slots 2 -n 1 --restarts 1 bash -c 'read -r line; echo $line; ((PCL_RESTART))')
    printf '%s\n' a b c >input
    { read -r && launch 0 "${rank[@]}"; } <input
    expect_equal "$(xargs <out)" 'b b'
    printf '%s\n' a b c | launch 0 "${rank[@]}"
    expect_equal "$(xargs <out)" 'a b'
}

test_an_attempt_does_not_continue_the_last_ones_line() {
    local rank=(bash -c '((PCL_RESTART == 1)) || printf "$0" $PCL_RESTART; ((PCL_RESTART == 2))')
    launch 0 --slots 2 -n 1 --restarts 2 "${rank[@]}" 'text %d'
    printf 'text 0\ntext 2' | cmp - out
    launch 0 --slots 2 -n 1 --restarts 2 "${rank[@]}" '%d\0'
    printf '%d\0' 0 2 | cmp - out
    start_slots 2 --restarts 1 --output local bash -c 'printf "text $PCL_RESTART" | tee /dev/stderr
        touch wrote.$PCL_RANK; until [[ -e wrote.0 && -e wrote.1 ]]; do sleep 0.02; done; ((PCL_RESTART))'
    finish 0
    expect_equal "$(<out.1) $(<err.1)" $'text 0\ntext 1 text 0\ntext 1'
}

test_deliberate_ends_and_launcher_errors_are_not_restarted() {
    launch 125 --slots 2 --restarts 3 --sync on --broadcast absent true
    expect_message absent
    launch 127 --slots 2 --restarts 3 ./absent
    expect_message absent
    launch 3 --slots 2 --restarts 3 --keep-going sh -c 'exit $((3 * PCL_RANK))'
    expect_message 'the job continues$'
    write_sleeper
    start 0 --slots 2 --per-slot 1 --restarts 3 ./sleeper
    await has_lines 2 ready out.0
    kill -TERM "${PIDS[0]}"
    finish 143
    expect_message 'SIGTERM; ending the job$' err.0
}

test_a_lost_slot_is_not_waited_for_outside_a_gang() {
    write_sleeper
    start_slots 3 --restarts 3 ./sleeper
    await has_lines 3 ready out.0
    kill -KILL "${PIDS[2]}"
    finish 137 2
    finish 75
    expect_message 'was lost: .*; ending the job$' err.0
}

# No attempt lasts as long as the limit.
test_the_timeout_covers_all_attempts() {
    local status=0
    launcher --slots 2 --restarts 1000 --timeout 5 sh -c 'sleep 1; exit 3' >out 2>err || status=$?
    [[ $status == 124 || $status == 3 ]] || fail "status $status"
    grep -q 'restart 1 of' err
    expect_lines 0 'restart 6 of' err
}

# The attempts are so short that the signal mostly comes between two of them.
test_a_signal_to_any_slot_ends_a_job_that_keeps_restarting() {
    local slot i status
    for slot in 0 2 0 1; do
        rm -f err.0
        start_slots 3 --restarts 100000 false
        await grep -qs 'restart 2 of' err.0
        kill -TERM "${PIDS[slot]}"
        await has_exited "${PIDS[0]}"
        status=0
        wait "${PIDS[0]}" || status=$?
        [[ $status == @(1|75|143) ]] || fail "status $status"
        finish "$status" 1 2
        expect_equal "$(cat err.[12])" ''
    done
}

test_attempts_leak_no_descriptor_or_variable_and_show_in_the_status() {
    start 0 --slots 2 -n 1 --restarts 4 bash -c 'ls /proc/$$/fd >"fds.$PCL_RESTART"; ! env | grep REJOIN
        ls -l /proc/$PPID/fd | grep -c -e socket: -e memfd: -e anon_inode: >"own.$PCL_RESTART"
        ((PCL_RESTART == 4)) || { echo "attempt $PCL_RESTART"; exit 3; }
        echo ready; until [[ -e go ]]; do sleep 0.02; done'
    await has_lines 1 ready out.0
    launch 0 --status "${PIDS[0]}"
    expect_lines 1 'this is restart 4 of 4, after rank 0 .* exited with status 3' out
    expect_lines 4 'attempt [0-3]$' out
    touch go
    finish 0
    expect_equal "$(grep -v ^attempt out.0)" ready
    cmp fds.0 fds.4
    (($(<own.4) < $(<own.1) + 3))
}

tap_main "$@"
