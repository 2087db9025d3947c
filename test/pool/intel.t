#!/bin/bash
# Intel MPI's own benchmark under Slurm and HTCondor.  'test/run intel' installs
# conda-forge's Intel MPI in /share/intel.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

# The variables are those that 'conda activate' would set.
INTEL=(I_MPI_ROOT=/share/intel LD_LIBRARY_PATH=/share/intel/lib FI_PROVIDER_PATH=/share/intel/lib
    PATH=/share/bin:/share/intel/bin:/usr/bin I_MPI_DEBUG=3)
BENCHMARK=(IMB-MPI1 -npmin 64 -msglog 0:2 -iter 2 Allreduce Alltoall Sendrecv)

# intel COMMAND...: runs COMMAND on the submit host, with its output in the files
# out and err.
intel() {
    user ap env "${INTEL[@]}" timeout "$WAIT_LIMIT" "$@" >out 2>err
}

# expect_benchmark FILE HOST...: one world, whose ranks were on these hosts, must
# have run the three benchmarks.
expect_benchmark() {
    expect_lines 3 "^# #processes = $(($# - 1)) *\$" "$1"
    expect_lines 1 '^# All processes entering MPI_Finalize' "$1"
    expect_equal "$(grep -E 'MPI startup\(\): [0-9]+ +[0-9]+ +n[0-9]' "$1" | grep -ow 'n[0-9]' | sort | xargs)" "${*:2}"
}

test_slurm_with_two_ranks_on_each_of_two_nodes() {
    intel salloc -Q -N2 --ntasks-per-node 2 pmix_condor_launch "${BENCHMARK[@]}"
    expect_benchmark out n1 n1 n2 n2
}

test_slurm_with_fewer_ranks_than_tasks() {
    intel salloc -Q -N2 --ntasks-per-node 4 pmix_condor_launch -n 5 "${BENCHMARK[@]}"
    expect_benchmark out n1 n1 n1 n2 n2
}

test_a_step_on_some_of_slurms_nodes() {
    printf '%s\n' '#!/bin/sh' 'srun -N2 -n4 "$@"' >job
    intel salloc -Q -N3 --ntasks-per-node 2 pmix_condor_launch --script job "${BENCHMARK[@]}"
    expect_benchmark out n1 n1 n2 n2
}

test_sruns_tasks_with_one_rank_and_with_two() {
    intel srun -N2 -n5 -m cyclic pmix_condor_launch "${BENCHMARK[@]}"
    expect_benchmark out n1 n1 n1 n1 n2
    intel srun -N2 -n2 -c2 pmix_condor_launch -c 1 "${BENCHMARK[@]}"
    expect_benchmark out n1 n1 n2 n2
}

# submit_benchmark [ASSIGNMENT...]: submits a job of two ranks on n1 and two on
# n2, from an environment with these variables.
submit_benchmark() {
    printf '%s\n' 'universe = parallel' 'executable = /share/bin/pmix_condor_launch' \
        "arguments = --per-slot 2 --oversubscribe ${BENCHMARK[*]}" 'getenv = true' \
        'should_transfer_files = yes' 'output = out.job' 'error = err.job' 'log = log' \
        'machine_count = 1' 'requirements = Machine == "'{n1,n2}$'"\nqueue' >job.sub
    intel env "$@" condor_submit job.sub
    expect_exit 0
    expect_benchmark out.job n1 n1 n2 n2
}

test_htcondor_with_two_ranks_on_each_of_two_hosts() {
    submit_benchmark
}

test_htcondor_with_the_variables_of_a_slurm_step() {
    local variables
    intel srun -N1 -n4 sh -c '[ $SLURM_PROCID != 0 ] || env'
    mapfile -t variables < <(grep -E '^(SLURM|I_MPI_HYDRA)' out)
    submit_benchmark "${variables[@]}"
}

tap_main "$@"
