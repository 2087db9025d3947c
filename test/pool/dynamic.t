#!/bin/bash
# Tests of MPI's dynamic features across the hosts of a pool with static slots:
# several programs in one job, sessions, published names, spawning and fault
# tolerance.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# submit_script ARGUMENTS PROGRAM [LINE...]: run the script "job" in nine one-CPU
# slots.  Each host has three of those, so the job spans all hosts.
submit_script() {
    submit 9 "$1" 'executable = job' "transfer_input_files = /share/bin/$2" "${@:3}"
}

# Write the script "job" from stdin.  Each "step STATUS ARGUMENT..." in it is one
# launch.  The launches share a job so that HTCondor schedules only once.
write_job() {
    script job <<END
step() { /share/bin/pmix_condor_launch "\${@:2}"; [[ \$? == "\$1" ]] || exit 1; }
$(cat)
END
}

test_open_mpi_dynamic_features_work_across_hosts() {
    user ap oshcc -o ring /share/src/test/programs/shmem_ring.c
    write_job <<'END'
app=./mpi_dynamic.openmpi
step 0 -n 4 $app apps 0 : $app apps 1
step 0 $app sessions
step 0 $app connect
step 0 -n 2 $app universe 9
step 0 -n 2 $app spawn 2 7
step 0 -n 1 $app spawn 1 2 host n3 wdir /tmp
step 137 --keep-going $app shrink
step 0 -n 4 $HERE/ring
step 0 -n 1 python3 /share/src/test/programs/futures.py
END
    submit_script '' mpi_dynamic.openmpi
    expect_exit 0
    expect_sorted <(grep ' ok$' out.0) {apps,sessions,connect,universe,spawn,spawn,shrink,shmem,futures}' ok'
    expect_lines 2 '^child [01] of 2 on n3 in /tmp$' out.0
    # Each spawned rank runs in the sandbox of its own slot.
    expect_equal "$(grep 'of 7' out.0 | cut -d ' ' -f 6,8 | sort -u | grep -c /execute/dir_)" 7
    expect_message 'rank 8 .* SIGKILL.*the job continues' err.0
}

test_mpich_features_and_pmix_services_work_across_hosts() {
    write_job <<'END'
app=./mpi_dynamic.mpich
step 0 -n 4 $app apps 0 : $app apps 1
step 0 $app names
step 0 -n 2 $app universe 9
for scenario in ranges groups events log signal table; do
    step 0 /share/bin/pmix_services $scenario
done
END
    submit_script '' mpi_dynamic.mpich
    expect_exit 0
    expect_sorted <(grep '^[a-z]* ok$' out.0) {apps,names,universe}' ok'
    expect_lines $((6 * 9)) '^[0-8] ok$' out.0
    expect_no_message err.0
}

test_each_queue_statement_is_a_program_with_its_own_arguments() {
    local program=mpi_dynamic.openmpi
    submit 2 "$program apps 0" "transfer_input_files = /share/bin/$program" 'requirements = Cpus == RequestCpus' \
        queue 'machine_count = 3' "arguments = \"$program apps 1\""
    expect_exit 0
    expect_sorted out.0 'apps ok'
    expect_no_message err.0
}

tap_main "$@"
