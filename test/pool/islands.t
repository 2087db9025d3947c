#!/bin/bash
# Tests of shared memory between slots (islands) and of GPU placement, on a pool
# with static slots.  Each host has three slots of one CPU, and n1 and n2 have four
# more with one GPU each.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

ON_N1='requirements = Machine == "n1"'

# configure_n1 LINE...: add to the configuration of n1's starters for this test
configure_n1() {
    UNDO+=("pool sh n1 rm /etc/condor/config.d/90-test")
    printf '%s\n' "$@" | pool sh n1 tee /etc/condor/config.d/90-test >/dev/null
}

# check_every_mpi NODE_SIZE: run Open MPI, Open MPI over UCX, and MPICH in two slots of
# n1.  Open MPI must see NODE_SIZE ranks on its node.
check_every_mpi() {
    script steps <<'END'
set -e
./pmix_condor_launch ./mpi_check.openmpi
./pmix_condor_launch -x OMPI_MCA_pml=ucx -x OMPI_MCA_pml_ucx_tls=any \
    -x OMPI_MCA_pml_ucx_devices=any ./mpi_check.openmpi
./pmix_condor_launch ./mpi_check.mpich
END
    submit 2 '' 'executable = steps' "$ON_N1" \
        "transfer_input_files = $(echo /share/bin/{pmix_condor_launch,mpi_check.{openmpi,mpich}},)"
    expect_exit 0
    expect_equal "$(cut -d ' ' -f 10,11 out.0 | xargs)" "$1 ok $1 ok $1 ok $1 ok 1 ok 1 ok"
    expect_equal "$(cat err.1)" ''
}

# expect_no_shared_memory REASON: the slots share no memory, and each of the three launches
# reports REASON once
expect_no_shared_memory() {
    check_every_mpi 1
    expect_lines 3 "^pmix_condor_launch: on n1: the job's slots cannot share memory, since $1; .*fewer, larger slots" err.0
    expect_lines 3 . err.0
}

test_slots_share_memory_by_default() {
    check_every_mpi 2
    expect_lines 0 . err.0
}

test_slots_in_pid_namespaces_fall_back_to_the_network() {
    configure_n1 'USE_PID_NAMESPACES = True'
    expect_no_shared_memory 'they have different PID namespaces'
}

test_slots_of_different_users_fall_back_to_the_network() {
    local i lines=('STARTER_ALLOW_RUNAS_OWNER = False')
    for i in 1 2 3; do
        pool sh n1 useradd slot$i
        lines+=("SLOT${i}_USER = slot$i")
    done
    configure_n1 "${lines[@]}"
    expect_no_shared_memory 'they run as different users'
}

test_slots_in_containers_fall_back_to_the_network() {
    script contain <<'END'
exec unshare --user --map-current-user --ipc --mount "$@"
END
    configure_n1 "USER_JOB_WRAPPER = $HERE/contain"
    expect_no_shared_memory 'they are in different containers'
}

# Each rank waits until all four have started, so that the two jobs overlap.  The second
# is submitted only when the first runs, because HTCondor 23.9's schedd can crash if it starts
# one of two idle parallel jobs, and may then never start another.
test_two_jobs_on_one_host_do_not_collide() {
    local job
    script app <<'END'
echo $OMPI_MCA_btl_sm_backing_directory >>$HERE/directories
until [[ $(wc -l <$HERE/directories) == 4 ]]; do sleep 0.05; done
exec /share/bin/mpi_check.openmpi
END
    for job in a b; do
        printf '%s\n' 'universe = parallel' 'executable = /share/bin/pmix_condor_launch' \
            "arguments = --per-slot 1 $HERE/app" 'should_transfer_files = yes' "$ON_N1" \
            'machine_count = 2' "request_cpus = $([[ $job == a ]] && echo 1 || echo 2)" \
            "output = out.$job.\$(Node)" "error = err.$job.\$(Node)" "log = log.$job" queue >$job.sub
        submit_file $job.sub
        await test -s directories
    done
    for job in a b; do
        expect_exit 0 log.$job
        expect_lines 2 'of 2 .* node-size 2 ok$' out.$job.0
    done
    expect_equal "$(sort directories | uniq -c | awk '{ print $1 }' | xargs)" '2 2'
}

test_killing_the_islands_first_slot_ends_the_job() {
    script app <<'END'
echo "$PCL_SLOT $(uname -n) $PPID" >>$HERE/launchers
exec /share/bin/mpi_fault.openmpi 0 hang >>$HERE/ready
END
    local slot host pid
    submit 6 app 'transfer_input_files = app' 'requirements = Machine != "n3"'
    await has_lines 6 ready ready
    read -r slot host pid < <(sort launchers | awk '$1 == 0 { own = $2 } $2 != own && !n++')
    pool sh "$host" kill -KILL "$pid"
    expect_exit 75
    expect_message "slot $slot on $host .* was lost" err.0
}

# condor_gpu_discovery simulates the GPUs, and HTCondor assigns them as usual.
test_seven_gpu_slots_get_the_gpus_and_cpus_in_the_report() {
    script slot_info <<'END'
echo "slot_info $PCL_RANK $(uname -n)" \
    "$(sed -n 's/^AssignedGPUs = "\(.*\)"/\1/p' "$_CONDOR_MACHINE_AD") $CUDA_VISIBLE_DEVICES" \
    "$(sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status)"
exec /share/bin/mpi_check.openmpi
END
    submit 7 '--per-gpu 1 --bind-to core --report --json slot_info' \
        'transfer_input_files = slot_info' 'request_gpus = 1'
    expect_exit 0
    expect_no_message err.0
    expect_lines 7 '^rank [0-6] of 7 .* node-size [34] ok$' out.0
    grep ^slot_info out.0 | sort >placements
    expect_lines 7 '^slot_info . n[12] (GPU-[0-9a-f]{8}) \1(-[0-9a-f]+){4} [0-9]+$' placements
    expect_equal "$(cut -d ' ' -f 3,4 placements | sort -u | wc -l)" 7
    expect_equal "$(cut -d ' ' -f 3 placements | uniq | sort | xargs)" 'n1 n2'
    expect_equal "$(cut -d ' ' -f 2,3,4,6 placements)" "$(sed '/^]}/q' out.0 |
        jq -r '.ranks[] | "\(.rank) \(.host) \(.gpus[0].id) \(.cpus)"')"
}

tap_main "$@"
