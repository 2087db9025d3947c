#!/bin/bash
# Tests of --script and of the steps that a script starts.  step_files.t tests
# their files, and test/unit/step_*.c their options and placement.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# Writes ./job from stdin.  In it, "await COMMAND" repeats until that succeeds.
write_job() {
    { printf '%s\n' '#!/bin/bash' 'await() { until "$@"; do sleep 0.01; done; }' && cat; } >job
}

# start_job [OPTION...]: starts ./job in three slots, each granted two CPUs and
# with its own value of $OWN.
start_job() {
    local i
    echo 'Cpus = 2' >machine.ad
    for i in 0 1 2; do
        OWN=own.$i _CONDOR_MACHINE_AD=$PWD/machine.ad _CONDOR_SCRATCH_DIR=$PWD \
            start_slot $i 3 "$@" --script job
    done
}

# run_job STATUS [OPTION...]: runs the script on stdin.
run_job() {
    write_job
    start_job "${@:2}"
    finish "$1"
    mv out.0 out
    mv err.0 err
}

test_the_script_runs_once_and_gives_the_job_its_status() {
    write_job <<'END'
echo "$PCL_SLOTS $PCL_CPUS $(wc -l <"$PCL_HOSTFILE") ${PCL_RANK-none} ${PMI_FD-none} $*"
[[ $(command -v mpirun) == "$PCL_MPIRUN" && $PCL_MPIRUN == /* ]] && exit 3
END
    echo 'Cpus = 2' >machine.ad
    _CONDOR_MACHINE_AD=$PWD/machine.ad launch 3 --script job -n : 'two words'
    expect_sorted out '1 2 2 none none -n : two words'
    expect_message 'the script exited with status 3'
    start_job
    finish 3
    expect_equal "$(cat out.?)" '3 6 6 none none '
}

test_a_script_need_not_be_executable_but_must_be_found() {
    printf '#!/usr/bin/env bash\nread -r line; echo "$line $1"\n' >plain
    launcher --slots 2 --script plain argument <<<input >out
    expect_sorted out 'input argument'
    launch 127 --slots 2 --script absent
    expect_message "cannot find the program 'absent'"
    printf '#!/bin/sh\r\ntrue\r\n' >dos
    launch 126 --script dos
    expect_message 'Windows line endings'
}

test_every_name_starts_a_world_of_either_mpi() {
    local mpi
    for mpi in openmpi mpich; do
        build_mpi $mpi mpi_check
        run_job 0 <<'END'
set -e
for name in mpirun mpiexec mpiexec.hydra srun pmix_condor_launch "$PCL_MPIRUN"; do
    $name -n 5 ./mpi_check
done
mpirun ./mpi_check
END
        expect_lines 30 '^rank [0-4] of 5 app 0 slot [0-2] node-size 5 ok$' out
        expect_lines 6 '^rank [0-5] of 6 ' out
        expect_no_message err
    done
}

test_a_step_has_its_callers_environment_directory_and_limits() {
    mkdir sub
    REMOVED=x run_job 0 -x GIVEN=option <<'END'
unset REMOVED
export SET=script OMP_NUM_THREADS=2
cd sub; umask 027; ulimit -S -s 4321
ONCE=command srun -n 3 bash -c 'echo "$OWN $GIVEN $SET $ONCE ${REMOVED-unset} $OMP_NUM_THREADS" \
    "${PWD##*/} $(umask) $(ulimit -s) ${PCL_MPIRUN-unset} $(wc -l <"$PCL_HOSTFILE")"'
env -i "PCL_TEST_MARK=$PCL_TEST_MARK" "$PCL_MPIRUN" -n 1 /bin/sh -c 'echo "${OWN-empty}"'
END
    expect_sorted out own.{0,1,2}' option script command unset 2 sub 0027 4321 unset 3' empty
}

# OpenPMIx leaks its messages, and only the slow unwinder traces them back to it.
test_a_pmix_server_that_cannot_start_fails_each_step_alike() {
    ASAN_OPTIONS+=:fast_unwind_on_malloc=0
    PMIX_MCA_psec=absent run_job 0 <<'END'
for _ in 1 2; do mpirun -n 1 true; echo $?; done
END
    expect_equal "$(xargs <out)" '125 125'
    expect_lines 2 'cannot start the PMIx server' err
}

test_sruns_ranks_have_slurms_numbers_without_slurm() {
    run_job 0 <<'END'
srun -r 1 -N 2 -n 3 sh -c 'echo $SLURM_PROCID/$SLURM_NTASKS $SLURM_NODEID/$SLURM_NNODES $SLURM_LOCALID'
mpirun -n 1 sh -c 'echo "${SLURM_PROCID-unset}"'
END
    expect_sorted out '0/3 0/2 0' '1/3 0/2 1' '2/3 1/2 0' unset
}

test_pipes_and_redirections_reach_ranks_in_any_slot() {
    head -c 3000000 /dev/urandom >data
    run_job 0 <<'END'
set -e
mpirun -n 6 --stdin 5 cat <data | cmp - data
echo text | mpirun -n 2 --tag-output sh -c 'cat; echo "error $PCL_RANK" >&2' >got 2>errors
mpirun -n 1 true </dev/zero
echo before; srun -n 1 printf 'unfinished'; echo ' after'
mpirun -n 6 yes | head -n 1 >/dev/null
echo "${PIPESTATUS[0]}"
END
    expect_sorted got '[0] text'
    expect_sorted errors '[0] error 0' '[1] error 1'
    expect_equal "$(<out)" $'before\nunfinished after\n141'
    expect_no_message err
}

test_a_step_that_fails_ends_only_itself() {
    local mpi
    for mpi in openmpi mpich; do
        build_mpi $mpi mpi_faults
        build_mpi $mpi mpi_check
        rm -f go
        run_job 0 <<'END'
mpirun -n 1 sh -c 'until [ -e go ]; do sleep 0.01; done; echo survived' &
srun -n 4 ./mpi_faults fault=segv culprit=2 2>crash; echo "crash $?"
srun -n 4 ./mpi_faults fault=abort code=7 culprit=3 2>abort; echo "abort $?"
srun -n 2 ./missing 2>absent; echo "absent $?"
mpirun --timeout 1 -n 2 sleep 1000 2>timeout; echo "timeout $?"
srun -n 5 ./mpi_check | grep -c ok
touch go; wait $!; echo "other $?"
END
        expect_sorted out 'crash 139' 'abort 7' 'absent 127' 'timeout 124' 5 survived 'other 0'
        expect_message 'rank 2 \(slot . on .*SIGSEGV; ending the step' crash
        expect_message 'rank 3 .* aborted with code 7' abort
        expect_message "cannot find the program './missing'" absent
        expect_no_message err
    done
}

test_a_step_can_keep_going_and_spawn() {
    run_job 0 <<'END'
pmix_condor_launch -n 4 --keep-going pmix_services survive; echo "survive $?"
mpirun -n 2 pmix_services spawn >spawned; echo "spawn $?"
END
    expect_sorted out {0,1,2}' ok' 'survive 137' 'spawn 0'
    expect_message 'rank 3 .*; the step continues'
    (($(grep -c ok spawned) > 2))
}

test_a_killed_client_ends_its_step_and_all_that_the_ranks_started() {
    run_job 0 <<'END'
is_gone() { ! kill -0 "$@" 2>/dev/null; }
has_pids() { [[ $(cat pid.* 2>/dev/null | wc -l) == 12 ]]; }
for signal in KILL TERM; do
    rm -f pid.*
    mpirun -n 6 sh -c 'timeout 1000 sleep 1000 & printf "%s\n" $! $$ >pid.$PCL_RANK; wait' 2>/dev/null &
    await has_pids
    kill -$signal $!; wait $! 2>/dev/null; echo "$signal $?"
    for pid in $(cat pid.*); do await is_gone "$pid"; done
done
mpirun -n 6 true
END
    expect_sorted out 'KILL 137' 'TERM 143'
}

test_steps_get_cpus_of_their_own_and_wait_in_order() {
    run_job 0 <<'END'
hold='echo $PCL_SLOT >>held; until [ -e go ]; do sleep 0.01; done'
has_held() { [[ $(cat held 2>/dev/null | wc -l) == "$1" ]]; }
has_sent() { [[ $(ls "/proc/$1/fd" | wc -l) -gt 4 && $(cat "/proc/$1/stat") == *') S '* ]]; }
for i in 1 2 3 4 5; do mpirun -n 1 sh -c "$hold" & done
await has_held 5
mpirun -n 6 sh -c 'echo large >>order' &
await has_sent $!
mpirun -n 1 sh -c 'echo small >>order' &
await has_sent $!
mpirun -n 1 true & await has_sent $!; kill $!; wait $!; echo "waiting $?"
mpirun -n 7 true; echo "never $?"
[[ ! -e order ]] || exit 1
touch go; wait
END
    expect_sorted out 'waiting 143' 'never 125'
    expect_equal "$(sort held | uniq -c | awk '$1 > 2')" ''
    expect_equal "$(head -n 1 order) $(wc -l <order)" 'large 7'
    expect_message '7 ranks'
}

test_more_clients_than_are_accepted_at_once_all_run() {
    run_job 0 <<'END'
seq 150 | xargs -P 150 -n 1 srun -n 1 echo
END
    expect_equal "$(sort -n out)" "$(seq 150)"
}

test_steps_leave_no_descriptor_thread_or_file() {
    build_mpi mpich mpi_start
    run_job 0 <<'END'
count() { find "/proc/$PPID"/{fd,task} "${PCL_HOSTFILE%/*}" -maxdepth 1 | wc -l; }
round() { srun echo; srun -n 1 false; echo | srun -n 2 cat; srun -n 3 ./mpi_start; srun pmix_client fence; }
is_back() { (($(count) <= before)); }
round >/dev/null 2>&1; before=$(count)
for i in 1 2 3 4 5; do round >/dev/null 2>&1; done
await is_back
END
}

test_the_end_of_the_script_ends_its_steps() {
    run_job 0 <<'END'
srun -n 3 sh -c 'echo started; touch started.$PCL_RANK; exec sleep 1000' &
await test -e started.0 -a -e started.1 -a -e started.2
END
    expect_no_message err
}

test_a_signal_reaches_the_script_and_each_rank_once() {
    cat >rank <<'END'
#!/bin/bash
trap 'echo "rank USR1"' USR1
trap 'echo "rank TERM"; exit 0' TERM
echo ready
while :; do sleep 0.02; done 2>/dev/null
END
    chmod +x rank
    write_job <<'END'
trap 'echo "script USR1"' USR1
trap 'echo "script TERM"' TERM
srun -n 3 ./rank; echo "step $?"
srun -n 1 echo last
exit 5
END
    start_job
    await has_lines 3 ready out.0
    kill -USR1 "${PIDS[1]}"
    await has_lines 3 'rank USR1' out.0
    kill "${PIDS[0]}"
    finish 5
    expect_sorted out.0 ready{,,} 'rank '{USR1,TERM}{,,} 'script '{USR1,TERM} 'step 0' last
}

test_ranks_get_their_grace_when_a_signal_kills_the_script() {
    write_job <<'END'
srun -n 3 bash -c 'trap "sleep 0.3; echo saved; exit" TERM; echo ready; sleep 1000 & wait'
echo unreached
END
    start_job
    await has_lines 3 ready out.0
    kill "${PIDS[0]}"
    finish 143
    expect_sorted out.0 ready{,,} saved{,,}
}

test_a_lost_slot_or_a_timeout_ends_the_script() {
    write_job <<<'srun -n 3 sh -c "echo ready; exec sleep 1000"; echo unreached'
    start_job
    await has_lines 3 ready out.0
    kill -KILL "${PIDS[2]}"
    finish 137 2
    finish 75
    expect_message "slot 2 on $HOST was lost.*ending the job" err.0
    run_job 124 --timeout 1 <<<'sleep 1000'
    expect_timeout_message 'the --timeout of 1 s ran out; ending the job'
}

test_the_jobs_options_are_its_steps_defaults() {
    run_job 0 --per-slot 1 --label <<'END'
srun printenv PCL_SLOT
mpirun -n 1 echo one
pmix_condor_launch --dry-run --json -n 2 | jq -c '[.ranks[].rank]'
END
    expect_sorted out '[0] 0' '[1] 1' '[2] 2' '[0] one' '[0,1]'
}

test_bash_keeps_the_launcher_first_on_path() {
    mkdir module
    printf '#!/bin/sh\necho other\n' >module/mpirun
    chmod +x module/mpirun
    echo 'FROM_STARTUP=yes' >startup
    BASH_ENV=$PWD/startup run_job 0 <<'END'
PATH=$PWD/module:$PATH
mpirun -n 1 echo "$FROM_STARTUP"
PATH=/usr/bin:/bin
timeout 100 mpirun -n 1 printenv PATH
false | true; echo "${PIPESTATUS[*]} $? $_"
set -x; : traced
END
    expect_sorted out yes /usr/bin:/bin '1 0 0 PATH'
    expect_sorted err '+ : traced'
}

test_the_launcher_is_first_on_path_in_functions_and_subshells() {
    mkdir module
    printf '#!/bin/sh\necho other\n' >module/mpirun
    chmod +x module/mpirun
    BASH_ENV=$PWD/missing run_job 0 <<'END'
set -u
load() { PATH=$PWD/module:$PATH; }
main() { load; mpirun -n 1 echo function; }
main
load; (cd . && mpirun -n 1 echo subshell)
load; { mpirun -n 1 echo group; } | cat
echo 'load; mpirun -n 1 echo sourced' >part; . ./part
(unset PATH PCL_MPIRUN; echo unset)
printf '#!/bin/bash\necho nested\n' >inner
pmix_condor_launch --slots 1 --script inner
reset() { PATH=$PWD/module:/usr/bin:/bin; mpirun -n 1 echo reset; }
reset
cleans() { trap 'echo cleaned; trap - RETURN' RETURN; load; echo working; }
cleans
END
    expect_equal "$(xargs <out)" 'function subshell group sourced unset nested reset working cleaned'
    expect_equal "$(cat err)" ''
}

test_an_exit_trap_keeps_the_scripts_status() {
    local trap
    for trap in "trap 'true; exit' EXIT" 'clean() { true; exit; }; trap clean EXIT' \
        $'trap "\n\ntrue\nexit" EXIT' $'guard() { trap "\ntrue\nexit" EXIT; }\nguard'; do
        printf '#!/bin/bash\n%s\nexit 3\n' "$trap" >job
        launch 3 --script job
    done
}

test_a_process_that_writes_the_scripts_output_may_finish() {
    run_job 3 <<'END'
exec > >(await test ! -e /proc/$$; tee copy)
echo last
exit 3
END
    expect_equal "$(cat out copy | xargs)" 'last last'
}

test_a_script_may_choose_gpus_but_slot_0s_stay_in_slot_0() {
    local i
    write_job <<'END'
show='echo "$0 $PCL_SLOT $CUDA_VISIBLE_DEVICES"'
mpirun -N 1 -x CUDA_VISIBLE_DEVICES=GPU-0000000b sh -c "$show" option
CUDA_VISIBLE_DEVICES=GPU-0000000b srun -n 2 -N 2 sh -c "$show" variable
END
    for i in 0 1; do
        printf 'Cpus = 2\nAssignedGPUs = "%s"\n' "GPU-${i}000000a,GPU-${i}000000b" >ad.$i
        CUDA_VISIBLE_DEVICES=GPU-${i}000000a,GPU-${i}000000b _CONDOR_MACHINE_AD=$PWD/ad.$i \
            _CONDOR_SCRATCH_DIR=$PWD start_slot $i 2 --script job
    done
    finish 0
    expect_sorted out.0 {option,variable}' '{'0 GPU-0000000b','1 GPU-1000000a,GPU-1000000b'}
}

test_a_script_with_an_odd_first_line_runs_or_gets_the_cause() {
    printf '#!/bin/sh -e \t\necho ran\n' >job
    launch 0 --script job
    expect_sorted out ran
    printf '\xef\xbb\xbf#!/bin/sh\n' >job
    launch 126 --script job
    expect_message 'byte order mark; convert it'
    echo '#!' >job
    launch 126 --script job
    expect_message 'names no interpreter'
    echo true >job
    launch 126 --script job
    expect_message 'begin it with a line such as'
}

test_another_launcher_in_the_script_gets_a_notice() {
    command -v mpirun.openmpi >/dev/null || skip "no mpirun.openmpi"
    run_job 125 --strict <<'END'
mpirun.openmpi -n 1 sh -c 'until grep -q another err.0; do sleep 0.02; done'
END
    expect_lines 1 'running another launcher, /.*; call \$PCL_MPIRUN' err
}

test_a_rank_that_calls_a_launcher_gets_its_own_world_or_a_refusal() {
    run_job 0 <<'END'
srun -n 2 env _CONDOR_NPROCS=3 _CONDOR_PROCNO=1 pmix_condor_launch -n 2 printenv PCL_SIZE
srun -n 1 "$PCL_MPIRUN" -n 1 true; echo "refused $?"
END
    expect_sorted out 2 2 2 2 'refused 125'
    expect_lines 1 'mpirun cannot start a step from within a rank' err
}

test_a_users_link_named_mpirun_is_the_launcher_outside_a_script() {
    ln -s "$(command -v pmix_condor_launch)" mpirun
    expect_equal "$(./mpirun --slots 2 --per-slot 1 printenv PCL_SIZE | xargs)" '2 2'
}

test_a_process_outside_the_script_cannot_start_a_step() {
    write_job <<<'echo "$PCL_MPIRUN"; await test -e go'
    start_job
    await test -s out.0
    PCL_MPIRUN=$(<out.0) launch 0 -n 1 sh -c 'echo "${OWN-outside} ${PCL_MPIRUN-unset}"'
    expect_sorted out 'outside unset'
    touch go
    finish 0
}

tap_main "$@"
