#!/bin/bash
# --status from the access point, through HTCondor's spool directory and through Slurm.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"
# shellcheck source=test/lib/status.sh
. "$TEST_DIR/lib/status.sh"

LAUNCHER=/share/bin/pmix_condor_launch

# The tests set ID to the job as the user gives it.
take_status() {
    user ap $LAUNCHER --status "$ID" "$@" >out 2>err
}

# is_refused PHASE PATTERN
is_refused() {
    local status=0
    take_status --json || status=$?
    [[ $status == 125 && $(jq -r .phase out) == "$1" ]] && has_lines 1 "^pmix_condor_launch: .*$2" err
}

expect_only_for_the_owner() {
    ! pool sh ap setpriv --reuid nobody --regid nogroup --clear-groups $LAUNCHER --status "$ID" >out 2>err ||
        fail "another user got an answer"
    expect_message 'belongs to user, and only its owner'
}

query_files() {
    pool sh ap find /var/spool/condor -name '.pmix_condor_launch.query*' "$@"
}

has_only_the_request_file() {
    [[ $(query_files -printf '%f %m %u\n') == '.pmix_condor_launch.query.request 600 user' ]]
}

write_rank() {
    script rank <<'END'
echo "ready $PCL_RANK"
until [[ -e $HERE/go ]]; do sleep 0.1; done
END
}

ask_at_once() {
    local i askers=()
    for i in 1 2 3; do
        user ap $LAUNCHER --status "$ID" >"out.ask$i" &
        askers+=($!)
    done
    user ap $LAUNCHER --stacks "$ID" >out.stacks
    for i in "${askers[@]}"; do wait "$i"; done
    expect_equal "$(cat out.ask? | grep -c '^running: 3 ranks in 3 slots')" 3
    grep -q '^ranks\? ' out.stacks
}

test_a_job_is_followed_from_its_hold_to_its_end() {
    write_rank
    script job <<'END'
until [[ $_CONDOR_PROCNO != 2 || -e $HERE/join ]]; do sleep 0.1; done
/share/bin/pmix_condor_launch $HERE/rank
echo ended >$HERE/ended.$_CONDOR_PROCNO
until [[ -e $HERE/leave ]]; do sleep 0.1; done
exit 3
END
    submit 3 '' 'executable = job' 'hold = true' 'requirements = MY.MayRun =?= true'
    ID=condor:$JOB
    is_refused held "job $JOB.0 is held: submitted on hold"
    user ap condor_release "$JOB"
    is_refused idle "job $JOB.0 is idle"
    user ap condor_qedit "$JOB" MayRun true
    user ap condor_reschedule
    await status_has '^slot 2 is missing; 2 of 3 have joined$'
    touch join
    await status_json_has '.phase, .ranks[].state, (.output | length)' running running running running 3
    expect_only_for_the_owner
    ask_at_once
    await has_only_the_request_file
    # Neither a client that is killed nor the loss of the file disturbs the next one.
    user ap timeout -s KILL 0.2 $LAUNCHER --status "$ID" || :
    query_files -name '*.request' -delete
    status_has '^running: 3 ranks'
    touch go
    await test -e ended.0
    expect_equal "$(query_files)" ''
    touch leave
    expect_exit 3
    await queue_is_empty
    await is_refused finished "job $JOB.0 has finished with status 3"
    ID=condor:$((JOB + 1000))
    is_refused unknown "HTCondor has no job $((JOB + 1000))"
}

test_a_job_of_one_slot_answers_unless_chirp_is_disabled() {
    write_rank
    script job <<'END'
_CONDOR_CHIRP_CONFIG=/dev/null /share/bin/pmix_condor_launch sh -c \
    "touch $HERE/started; until [ -e $HERE/next ]; do sleep 0.1; done"
exec /share/bin/pmix_condor_launch --script $HERE/rank
END
    submit 1 '' 'executable = job'
    ID=$JOB.0
    await test -e started
    is_refused unknown 'no pmix_condor_launch listens .* chirp is disabled'
    touch next
    await status_has '^the job script'
    expect_equal "$(tail -n 1 out)" '  ready'
    touch go
    expect_exit 0
}

# The launch leaves out the job's first node, so every node has to be asked.
test_a_slurm_job_gets_the_same_view() {
    local job
    write_rank
    script job <<END
srun -N2 -n4 -r1 $LAUNCHER ./rank
END
    job=$(user ap sbatch --parsable --hold -N3 --ntasks-per-node 2 -o out.job job)
    UNDO+=("user ap scancel $job")
    ID=slurm:$job
    is_refused held "Slurm job $job is held"
    user ap scontrol release "$job"
    await status_json_has '.ranks[] | .host, .state' n2 running n2 running n3 running n3 running
    expect_only_for_the_owner
    user ap $LAUNCHER --stacks "$ID" | grep '^ranks\? '
    ID=slurm:$job.99
    is_refused unknown 'no pmix_condor_launch listens'
    touch go
    ID=slurm:$job
    await is_refused finished "Slurm job $job has finished \(COMPLETED\)"
}

test_a_slurm_array_needs_a_task_and_a_launcher_in_the_script_is_the_batch_step() {
    local job
    script job <<END
$LAUNCHER --local -n 1 sh -c 'echo task \$SLURM_ARRAY_TASK_ID; exec sleep 1000'
END
    job=$(user ap sbatch --parsable --array 0-1 -o /dev/null job)
    UNDO+=("user ap scancel $job")
    ID=slurm:${job}_0
    await status_has '^  task 0$'
    ID=slurm:${job}_1.batch
    await status_has '^  task 1$'
    ID=slurm:$job
    is_refused unknown "Slurm job $job is an array; give one of the tasks"
    user ap scancel "$job"
}

test_an_id_that_both_systems_have_must_be_qualified() {
    local slurm=0
    JOB=-1
    UNDO+=('user ap scancel --me')
    until ((JOB == slurm)); do
        if ((JOB < slurm)); then
            submit 1 true 'hold = true'
        else
            slurm=$(user ap sbatch --parsable --hold --wrap true)
        fi
    done
    ID=$JOB
    is_refused unknown "several of your jobs have the id $JOB; give condor:$JOB or slurm:$JOB$"
    user ap scancel --me
    await is_refused held "HTCondor job $JOB.0 is held"
    user ap condor_rm -all
}

tap_main "$@"
