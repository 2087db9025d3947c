#!/bin/bash
# Tests that a job script and its steps see one directory, on slots that have
# private ones.  test/pool/scripts.t tests what HTCondor does afterwards.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# Writes $CASE/job from stdin.  In it, "on SLOTS COMMANDS" runs a step in every
# slot, of which those that match the pattern SLOTS run COMMANDS with their
# number in $s.  $SHARED is a directory outside the job's.
write_job() {
    mkdir -p "$CASE/shared" dir
    cat >"$CASE/job" <<'END'
#!/bin/bash
set -e
await() { until "$@"; do sleep 0.01; done; }
is() { [[ $1 == "$2" ]] || { echo "got '$1', expected '$2'" >&2; exit 1; }; }
on() { srun -n "$PCL_SLOTS" bash -ec "s=\$PCL_SLOT; [[ \$s == $1 ]] || exit 0; $2"; }
export -f await is
END
    cat >>"$CASE/job"
    export SHARED=$CASE/shared
}

# launch_job STATUS [OPTION...]: runs that script in "dir", with $SLOTS slots.
launch_job() {
    local LAUNCHER=(env -C dir "${LAUNCHER[@]}")
    launch "$1" --slots "${SLOTS:-3}" --per-slot 1 --sync on "${@:2}" --script "$CASE/job"
    expect_equal "$(find dir -name '.pcl.*')" ''
}

run_job() {
    write_job
    launch_job "$@"
}

# Runs the script on stdin with --slot, in directories slot.0 to slot.2.  Each
# slot has two CPUs, so that two steps can use it at once.
start_apart() {
    local i
    write_job
    echo 'Cpus = 2' >machine.ad
    for i in 0 1 2; do
        mkdir -p slot.$i
        LAUNCHER=(env -C "slot.$i" "${LAUNCHER[@]}")
        _CONDOR_MACHINE_AD=$PWD/machine.ad _CONDOR_SCRATCH_DIR=$PWD/slot.$i \
            start $i --slot $i/3 --rendezvous "$PWD/rendezvous" --sync on "$@" --script "$CASE/job"
        LAUNCHER=("${LAUNCHER[@]:3}")
    done
}

# limit_inotify instances|watches COUNT: applies to the launchers from now on.
limit_inotify() {
    unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_inotify_watches' || skip "no user namespaces"
    LAUNCHER=(unshare -Ur sh -ec "echo $2 >/proc/sys/user/max_inotify_$1; exec \"\$@\"" - "${LAUNCHER[@]}")
}

bytes() {
    sed -n "s/.*slot 0 .*$1 [0-9]* [a-z ]*(\([0-9]*\) bytes.*/\1/p" err
}

test_a_case_is_prepared_solved_and_put_together() {
    mkdir -p dir/case
    echo old | tee dir/case/{input,stale} >/dev/null
    run_job 0 --strict <<'END'
cd case
echo new >input; rm stale; mkdir part{0,1,2}; ln -s "$PWD/input" link
on '*' '[[ ! -e stale ]]; echo "$(<link) $s" >part$s/result; echo same >same; pwd -P'
cat part?/result same >all
on 2 'is "$(xargs <all)" "new 0 new 1 new 2 same"; rm -r part?'
is "$(echo *)" 'all input link same'
END
    expect_equal "$(sort -u out | wc -l)" 3
    expect_no_message err
}

test_a_conflict_is_kept_and_named_by_its_step() {
    run_job 125 --strict <<'END'
echo mine >trace.slot2
for round in a b b; do on '*' "echo $round\$s >trace" 2>"$SHARED/notice"; done
on '*' 'is "$(cat trace trace.slot{1,1.2,2,2.2,2.3} | xargs) $(ls | wc -l)" "b0 a1 b1 mine a2 b2 6"'
on '[12]' 'if ((s == 1)); then echo file >x; else mkdir x; echo inner >x/y; fi' 2>/dev/null
on '*' 'is "$(cat x x.slot2/y | xargs)" "file inner"'
END
    expect_message 'different files named trace; .* trace.slot1.2, trace.slot2.3$' "$SHARED/notice"
    expect_message '--strict fails the job'
}

test_an_input_that_is_only_opened_or_touched_is_no_conflict() {
    run_job 0 --strict <<'END'
echo old | tee opened touched >/dev/null
touch -d 2001-02-03 opened
on '[12]' 'if ((s == 1)); then touch touched; echo changed >opened
    else echo changed >touched; : <>opened; fi'
on '*' 'is "$(cat opened touched | xargs)" "changed changed"'
END
}

# Prints $2 random operations, each for the script or for one slot of a step.
# Few names, and contents of one size, make them meet.
operations_print() {
    local i a b names=(a b c a/a a/b b/a a/a/a a/a/b b/a/c) operations
    RANDOM=$1
    for ((i = 100; i < 100 + $2; i++)); do
        a=${names[RANDOM % 9]} b=${names[RANDOM % 9]}
        operations=("echo $i >$a" "echo $i >$a" "echo $i >>$a" "mkdir -p $a" "rm -rf $a" "mv -T $a $b"
            "rm -rf $a; mkdir -p $a; echo $i >$a/a" "rm -rf $a; echo $i >$a" "mv $a t; mv $b $a; mv t $b"
            "chmod 7$((RANDOM % 8))0 $a" "ln -sfT nowhere/$i $a" "echo $i >t && mv -T t $a"
            "[[ $b/ == $a/* || $a/ == $b/* || -e $b ]] || cp -aT $a $b" "touch $a")
        a="{ ${operations[RANDOM % 14]}; ${operations[RANDOM % 14]}; } 2>/dev/null || :"
        case $((RANDOM % 5)) in
        0) echo "$a" ;;
        1) echo "srun -n 2 bash -c '((PCL_SLOT == 0)) || { describe; $a; }'" ;;
        *) echo "on $((RANDOM % ${SLOTS:-3})) 'describe; $a'" ;;
        esac
        echo describe
    done
}

# check_random SEED COUNT: the script and its steps must see what they would in a
# shared directory.
check_random() {
    {
        printf '%s\n' 'describe() { find . -mindepth 1 -printf "%p %y %m %l\n" -type f -exec grep -H "" {} + | sort; echo; }'
        echo 'export -f describe'
        operations_print "${PCL_TEST_SEED:-$1}" "$2"
    } >operations
    write_job <operations
    launch_job 0 --sync off
    mv out expected
    rm -r dir && mkdir dir
    launch_job 0 --strict
    diff expected out
    expect_no_message err
}

test_random_operations_act_as_in_a_shared_directory() {
    check_random 1 80
}

test_random_operations_in_many_slots() {
    SLOTS=11 check_random 2 20
}

test_random_operations_without_inotify() {
    limit_inotify instances 0
    check_random 3 30
}

test_random_operations_with_too_few_watches() {
    limit_inotify watches 7
    check_random 4 30
}

test_changes_that_inotify_does_not_report_still_move() {
    (($(</proc/sys/fs/inotify/max_queued_events) <= 16384)) || skip "inotify's queue is long"
    run_job 0 --strict <<'END'
echo old >first; ln first second
on 1 true
for i in {1..9000}; do : >a; : >b; done
echo late >late
on 1 'is "$(<late)" late'
echo new >first
on 2 'is "$(<second)" new'
END
}

test_paths_in_arguments_are_the_slots_own() {
    run_job 0 <<'END'
srun -N 1 -r 1 -n 1 bash -c 'is "$*" "-o$PWD/f file://$PWD/f @$PWD/f [$PWD]"' - "-o$PWD/f" "file://$PWD/f" "@$PWD/f" "[$PWD]"
END
}

test_only_changes_move() {
    run_job 0 --timing <<'END'
head -c 1000000 /dev/urandom >input
for i in 1 2 3; do on '*' 'echo $s >small.$s; : <input'; done
on 1 'head -c 1000000 /dev/urandom >output'
for i in 1 2 3; do on '*' 'test -s output'; done
END
    (($(bytes sent) > 3000000 && $(bytes sent) < 3900000))
    (($(bytes received) > 1000000 && $(bytes received) < 1500000))
}

test_other_slots_start_from_slot_0s_directory() {
    mkdir slot.0
    echo input >slot.0/input
    start_apart --strict <<<"on '*' 'cp input copy.\$s'"
    finish 0
    expect_equal "$(cat slot.0/copy.{0,1,2} | xargs)" 'input input input'
}

# If the unreadable file were read, the step would fail.
test_nothing_is_copied_within_a_shared_directory() {
    write_job <<'END'
(umask 777; touch unreadable)
on '*' 'echo $s >>log; (umask 777; touch unreadable.$s)'
END
    start_slots 3 --sync on --strict --script "$CASE/job"
    finish 0
    expect_sorted log 0 1 2
}

test_steps_side_by_side_do_not_undo_each_others_files() {
    start_apart --strict <<'END'
echo old | tee changed removed >/dev/null
mkdir d
on 1 'exec 3>d/log; echo first >&3; echo new >changed; rm removed; touch $SHARED/began
    await test -e $SHARED/go; echo second >&3; echo newer >changed' &
await test -e "$SHARED/began"
echo script >d/script
on '*' 'echo $s >d/short.$s'
[[ ! -e d/log ]]
on '*' 'rm d/short.$s'
touch "$SHARED/go"
wait $!
on '*' 'is "$(echo * d/* $(cat changed d/*))" "changed d d/log d/script newer first second script"'
seq 24 | xargs -P 6 -I {} mpirun -n 1 sh -c 'mkdir -p sweep/{}; echo {} >sweep/{}/t; mv sweep/{}/t sweep/{}/r'
is "$(cat sweep/*/* | sort -n)" "$(seq 24)"
END
    finish 0
    expect_no_message err.0
}

test_a_file_that_the_script_and_a_running_step_change_is_kept_twice() {
    start_apart <<'END'
on 1 'echo step >file; touch $SHARED/began; await test -e $SHARED/go' &
await test -e "$SHARED/began"
echo script >file
on 2 true
touch "$SHARED/go"
wait $!
on '*' 'is "$(cat file file.slot1 | xargs)" "script step"'
END
    finish 0
    expect_message 'different files named file; ' err.0
}

test_no_line_is_lost_when_steps_append_to_one_file() {
    start_apart <<'END'
seq 24 | xargs -P 6 -I {} mpirun -n 1 sh -c 'echo {} >>results'
is "$(sort -nu results*)" "$(seq 24)"
END
    finish 0
}

test_a_new_mode_is_no_conflict_with_new_contents() {
    start_apart --strict <<'END'
echo old >file
touch -d yesterday file
on 1 'echo new >file; touch $SHARED/began; await test -e $SHARED/go' &
await test -e "$SHARED/began"
chmod a+x file
touch "$SHARED/go"
wait $!
on '*' 'is "$(cat file*)" new'
END
    finish 0
}

test_writes_to_an_open_file_survive_its_replacement_or_removal() {
    start_apart <<'END'
mkdir gone
echo old | tee changed gone/removed gone/unwritten own taken >/dev/null
on 1 'exec 3>>changed 4>>gone/removed 5<>gone/unwritten; touch $SHARED/began
    await test -e $SHARED/go; echo late >&3; echo late >&4' &
await test -e "$SHARED/began"
echo script >changed
rm -r gone
exec 6>>own 7>>taken
on 1 'is "$(echo *) $(<changed)" "changed own taken script"; echo step >own; rm taken'
echo late >&6
echo late >&7
exec 6>&- 7>&-
touch "$SHARED/go"
wait $!
on '*' 'is "$(echo *)" "changed changed.slot1 own removed.slot1 taken.slot0"'
is "$(cat ./* | xargs)" 'script old late step late old late old late'
END
    finish 0
    expect_no_message err.0
}

test_strict_fails_a_job_whose_script_ignores_a_lost_file() {
    ((EUID != 0)) || skip "root can read every file"
    run_job 125 --strict <<<"on 1 'umask 777; touch m' || true"
    expect_lines 1 '--strict fails the job' err
}

test_an_unreadable_file_fails_only_one_step() {
    ((EUID != 0)) || skip "root can read every file"
    run_job 0 <<'END'
on 1 'touch a z; (umask 777; touch m)' || echo "step $?"
is "$(echo *)" 'a z'
mkdir -m 0 closed
on 1 true || echo "script $?"
chmod 700 closed; touch closed/x; mkdir d; touch d/x; chmod 500 d
on 1 'chmod 600 m; test -e closed/x; chmod 700 d; touch d/y; chmod 500 d'
is "$(echo * d/*)" 'a closed d m z d/x d/y'
chmod 700 d; rm -r d
on '*' 'test ! -e d'
END
    expect_sorted out 'step 125' 'script 125'
    expect_lines 1 "slot 1 on $HOST: cannot read 'm': Permission denied" err
    expect_lines 1 "slot 0 on $HOST: cannot list 'closed': Permission denied" err
}

test_a_slot_that_cannot_write_a_file_runs_no_step_without_it() {
    ulimit -S -f 20000
    run_job 0 <<'END'
(ulimit -S -f hard; truncate -s 30M big)
for i in 1 2; do on 1 'echo ran' || echo "status $?"; done
echo small >big
on 1 'cat big'
END
    expect_sorted out 'status 125' 'status 125' small
    expect_lines 2 "cannot write 'big': File too large" err
}

test_a_client_killed_during_a_transfer_does_not_hold_up_the_script() {
    start_apart --strict <<'END'
is_receiving() { [[ -n $(find ../slot.1 -name '.pcl.*' -size +1M) ]]; }
truncate -s 1T huge; touch later
srun -n 3 true &
await is_receiving
kill -KILL $!
wait $! || rm huge
on '*' 'is "$(shopt -s dotglob; echo *)" later'
END
    finish 0
}

test_the_files_of_a_step_that_outlives_the_script_come_home() {
    run_job 0 --strict <<'END'
on '[12]' 'exec 3>open.$s; echo $s >&3; touch $SHARED/$s; sleep 1000' 2>/dev/null &
await test -e "$SHARED/1" -a -e "$SHARED/2"
END
    expect_equal "$(cat dir/open.{1,2} | xargs)" '1 2'
}

test_a_slot_lost_during_a_steps_transfer_ends_the_job() {
    start_apart <<<'truncate -s 1T huge; on 1 true'
    await eval '[[ -n $(find slot.1 -name ".pcl.*" -size +1M) ]]'
    kill -KILL "${PIDS[1]}"
    finish 137 1
    finish 75
}

tap_main "$@"
