#!/bin/bash
# Tests of ordinary parallel-universe jobs on a pool with partitionable slots.  Each
# of its three hosts has three CPUs.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# Write a wrapper that prints the rank's slot, host, parent, grandparent, sandbox and
# /dev/shm device.  The grandparent must be the starter that owns the sandbox.
write_slot_info() {
    script slot_info <<'END'
starter=$(ps -o ppid= -p $PPID | tr -d ' ')
sandbox=${PWD%/scratch} # since HTCondor 25.4
echo "slot_info $PCL_RANK slot $PCL_SLOT node $_CONDOR_PROCNO $(uname -n)" \
    "$(ps -o comm= -p $PPID) $(ps -o comm= -p "$starter") dir_$starter ${sandbox##*/}" \
    "$(stat -c %d /dev/shm)"
exec "$@"
END
}

# check_seven_slots PROGRAM NODE_SIZE [LINE...]: run PROGRAM in seven slots, and check
# that each rank is a child of its own slot's launcher
check_seven_slots() {
    write_slot_info
    submit 7 "slot_info ./$1" "transfer_input_files = slot_info, /share/bin/$1" "${@:3}"
    expect_exit 0
    expect_lines 7 "^rank [0-6] of 7 app 0 slot [0-6] node-size $2 ok$" out.0
    expect_lines 7 '^slot_info . slot (.) node \1 n. pmix_condor_lau condor_starter (dir_[0-9]+) \2 ' out.0
    grep ^slot_info out.0 | sort >placements
    expect_equal "$(cut -d ' ' -f 7 placements | uniq | sort | xargs)" 'n1 n2 n3'
    expect_equal "$(cut -d ' ' -f 7,10 placements | sort -u | wc -l)" 7
    expect_equal "$(cut -d ' ' -f 12 placements | sort -u | wc -l)" 7
    expect_equal "$(cat out.[1-6] err.*)" ''
}

test_open_mpi_runs_in_seven_slots_on_three_hosts() {
    check_seven_slots mpi_check.openmpi '[1-3]' "$WAIT_FOR_ALL"
    # MPI_Comm_split_type groups the ranks by host.
    expect_equal "$(grep ^rank out.0 | sort | cut -d ' ' -f 10)" \
        "$(cut -d ' ' -f 7 placements | uniq -c | awk '{ for (i = 0; i < $1; i++) print $1 }')"
}

test_mpich_runs_in_seven_slots_without_a_shutdown_policy() {
    check_seven_slots mpi_check.mpich 1
}

test_ranks_are_bound_when_the_job_has_whole_hosts() {
    local show="sh -c 'grep Cpus_allowed_list /proc/self/status'"
    (($(nproc) <= 3)) || skip "the pool does not offer all of this machine"
    submit 9 "-n 1 $show" "$WAIT_FOR_ALL"
    expect_exit 0
    expect_lines 1 ':.[0-9]+$' out.0
}

test_rank_by_slot_fills_slots_in_order_and_may_leave_some_empty() {
    submit 7 "--rank-by slot -n 5 sh -c 'echo \$PCL_RANK \$PCL_SLOT'" "$WAIT_FOR_ALL"
    expect_exit 0
    expect_sorted out.0 '0 0' '1 1' '2 2' '3 3' '4 4'
}

# The first run is held while its rendezvous record is in the spool.  In the second
# run, slot 0 starts last, so that the other slots first see only the stale record.
test_a_held_job_runs_again_and_ignores_its_old_record() {
    script steps <<'END'
if [[ ! -e $HERE/released ]]; then
    [[ $_CONDOR_PROCNO == 6 ]] && exec sleep 1000
elif [[ $_CONDOR_PROCNO == 0 ]]; then
    until [[ -e $HERE/go ]]; do sleep 0.05; done
else
    ls -A | grep record >>$HERE/copies
fi
exec ./pmix_condor_launch sh -c 'ls -A; exec ./mpi_check.openmpi'
END
    submit 7 '' 'executable = steps' \
        'transfer_input_files = /share/bin/pmix_condor_launch, /share/bin/mpi_check.openmpi'
    await has_record
    job_hold
    await eval '[[ -z $(pool sh n1 pgrep condor_starter; pool sh n2 pgrep condor_starter; pool sh n3 pgrep condor_starter) ]]'
    # Write the record that slot 0 would leave if it were killed before its cleanup.
    pool as ap sh -c 'cd "$(condor_q -af RemoteSpoolDir "$0" | grep ^/ ||
        echo /var/spool/condor/$0/0/cluster$0.proc0.subproc0)" &&
        printf "pmix_condor_launch rendezvous\nsecret %064d\ncontact x 1\nend\n" 0 \
            >.pmix_condor_launch.1.record' "$JOB"
    touch released
    user ap condor_release "$JOB"
    await has_lines 6 'launch.1.record' copies
    touch go
    expect_exit 0
    expect_lines 7 'of 7 .* ok$' out.0
    expect_lines 0 record out.0
}

test_a_running_job_is_held_and_released() {
    script app <<'END'
echo $PCL_RANK >>$HERE/started
[[ -e $HERE/released ]] || exec sleep 1000
exec ./mpi_check.mpich
END
    submit 4 app 'transfer_input_files = app, /share/bin/mpi_check.mpich'
    await has_lines 4 . started
    job_hold
    await pool_is_clean
    touch released
    user ap condor_release "$JOB"
    expect_exit 0
    expect_lines 4 'of 4 .* ok$' out.0
}

test_a_script_can_launch_several_times_and_with_local() {
    script steps <<'END'
set -e
./pmix_condor_launch echo mesh
./pmix_condor_launch ./mpi_check.openmpi
[[ $_CONDOR_PROCNO != 0 ]] || ./pmix_condor_launch --local sh -c 'echo alone $PCL_SIZE'
./pmix_condor_launch -n 2 echo post
END
    submit 4 '' 'executable = steps' "$WAIT_FOR_ALL" \
        'transfer_input_files = /share/bin/pmix_condor_launch, /share/bin/mpi_check.openmpi'
    expect_exit 0
    expect_equal "$(sed 's/^rank.*of 4.*ok/solve/' out.0 | uniq -c | xargs)" \
        '4 mesh 4 solve 1 alone 1 2 post'
}

# expect_refused STATUS MESSAGE ARGUMENTS: the job fails with one message, and no
# rank starts
expect_refused() {
    submit 3 "$3 $HERE/started" "$WAIT_FOR_ALL"
    expect_exit "$1"
    expect_message "$2" err.0
    expect_equal "$(cat err.[12])" ''
    [[ ! -e started ]]
}

test_a_usage_error_gives_one_message_and_starts_no_rank() {
    expect_refused 125 "unknown option '--bogus'" '--bogus touch'
    expect_refused 125 "-n 4 does not fit: the job has room for 3" '-n 4 touch'
    expect_refused 127 "cannot find the program 'my_app'; add it to transfer_input_files" my_app
}

tap_main "$@"
