#!/bin/bash
# Tests of slots with several CPUs or of unequal size, and of the ranks' environment,
# on a pool with static slots of 1 to 4 CPUs.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

test_the_example_submit_file_runs_a_program_without_execute_permission() {
    pool sh ap install /share/bin/pmix_condor_launch /usr/local/bin
    user ap mpicc.openmpi -o hello /share/src/examples/hello.c
    chmod 644 hello
    submit_file /share/src/examples/hello.sub
    expect_exit 0
    expect_lines 14 '^rank [0-9]+ of 14, in slot [0-6] on n[123]; the ranks sum to 91$' out
}

# HTCondor does not guarantee which node number gets which slot size.
test_slots_of_1_and_4_cpus_are_one_world() {
    local program
    for program in mpi_check.{openmpi,mpich}; do
        submit 1 "--separate-slots $program" "transfer_input_files = /share/bin/$program" \
            'requirements = Cpus == RequestCpus' 'request_cpus = 1' queue \
            'machine_count = 2' 'request_cpus = 4'
        expect_exit 0
        expect_lines 9 '^rank [0-8] of 9 app [01] slot [0-2] node-size [14] ok$' out.0
        expect_equal "$(cut -d ' ' -f 8,10 out.0 | sort | uniq -c | awk '{ print $1, $3 }' | sort | xargs)" \
            '1 1 4 4 4 4'
        expect_equal "$(cut -d ' ' -f 6 out.0 | sort -u | xargs)" '0 1'
        expect_no_message err.0
    done
}

# HTCondor 23.9 sets the thread-count variables in a fixed order, and stops at the
# first one that the user has set.
test_thread_counts_are_divided_and_home_is_set() {
    submit 2 "--per-slot 2 sh -c 'echo \$OMP_NUM_THREADS \$OMP_THREAD_LIMIT \$TF_NUM_THREADS \$TF_LOOP_PARALLEL_ITERATIONS \$HOME'" \
        'request_cpus = 4' 'environment = "TF_NUM_THREADS=4 TF_LOOP_PARALLEL_ITERATIONS=3"'
    expect_exit 0
    expect_lines 4 '^2 2 4 3 /home/user$' out.0
}

test_the_vanilla_universe_is_one_slot() {
    submit 1 mpi_check.openmpi 'universe = vanilla' 'request_cpus = 3' 'machine_count =' \
        'transfer_input_files = /share/bin/mpi_check.openmpi' 'output = out.0' 'error = err.0'
    expect_exit 0
    expect_sorted out.0 'rank '{0,1,2}' of 3 app 0 slot 0 node-size 3 ok'
}

# The four one-GPU slots are on two hosts.  A rank also calls each kind of launcher.
test_a_scripts_steps_get_their_own_slots_gpus_and_directories() {
    script job <<'END'
set -e
hold='echo $(uname -n) $CUDA_VISIBLE_DEVICES >$0/gpu.$$; until [ $(ls $0/gpu.* | wc -l) = 4 ]; do sleep 0.05; done'
for i in 1 2 3 4; do mpirun -n 1 sh -c "$hold" "$HERE" & done
wait
OWN=$PWD/sub srun sh -c 'test "$OWN $1" = "$_CONDOR_SCRATCH_DIR/sub $PWD" && echo own' - "$PWD"
srun -n 2 ./pmix_condor_launch -n 1 echo nested
srun -n 2 mpiexec.mpich -n 1 echo nested
srun -n 2 sh -c 'mpirun.openmpi -n 1 true 2>/dev/null; echo returned'
END
    submit 4 '--strict --script job' 'transfer_input_files = job' 'request_gpus = 1'
    expect_exit 0
    expect_equal "$(grep -h ' GPU-' gpu.* | sort -u | wc -l)" 4
    expect_sorted out.0 own{,,,} nested{,,,} returned{,}
    expect_no_message err.0
}

on_nodes() {
    local node
    for node in "${NODES[@]}"; do pool sh "$node" sh -ec "$1"; done
}

# OPENMPI_INSTALL_PATH is /usr/lib64/openmpi unless the pool configures it.
test_the_pools_open_mpi_is_used_only_if_no_other_is_found() {
    local site=/usr/lib64/openmpi/lib files='transfer_input_files = /share/bin/mpi_check.openmpi'
    UNDO+=("on_nodes 'mv $site/libmpi.so.40.* /usr/lib/*-linux-gnu/; ldconfig; rm -r ${site%/lib}'")
    on_nodes "mkdir -p $site; echo not a library >$site/libmpi.so.40"
    submit 2 mpi_check.openmpi "$files"
    expect_exit 0
    expect_lines 2 'of 2 .* ok$' out.0

    on_nodes "mv /usr/lib/*-linux-gnu/libmpi.so.40* $site; ldconfig"
    submit 2 "-v sh -c ./mpi_check.openmpi" "$files"
    expect_exit 0
    expect_lines 2 'of 2 .* ok$' out.0
    expect_lines 1 "sets LD_LIBRARY_PATH=$site: " err.0
}

tap_main "$@"
