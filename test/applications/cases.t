#!/bin/bash
# Tests with real applications.  Each case runs on four ranks twice: under mpirun on
# one host, and as a job of four slots on several hosts.  The results must agree with
# each other and with theory.  test/applications/run runs this script.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

CASES=$TEST_DIR/applications
EXAMPLES=$TEST_DIR/../examples
WAIT_LIMIT=${PCL_TEST_WAIT_LIMIT:-300}
# The pool offers more CPUs than the machine has, so idle ranks must yield.
YIELD=OMPI_MCA_mpi_yield_when_idle=1
exec 3>&1

# reference MPIRUN ARGUMENT...: run the case under the application's own mpirun
reference() {
    user n1 timeout "$WAIT_LIMIT" "$1" -n 4 --oversubscribe -x $YIELD "${@:2}" \
        >out-mpirun 2>err-mpirun
}

# job ARGUMENTS [LINE...]: run the case as an HTCondor job
job() {
    submit 4 "--report -x $YIELD $1" "${@:2}"
    expect_exit 0
    expect_no_message err.0
    expect_lines 1 '^4 ranks in 4 slots on [23] hosts' out.0
}

# compare_results [--unsteady] CASE OURS THEIRS: check the two results, and print the figures
compare_results() {
    python3 "$CASES/compare.py" "$@" | sed 's/^/# /' >&3
}

test_openfoam_matches_mpirun() {
    local foam=WM_PROJECT_DIR=/usr/share/openfoam run
    cp -r --no-preserve=mode "$EXAMPLES/channel" theirs
    user ap env $foam sh -ec 'blockMesh -case theirs; decomposePar -case theirs
        cp -r theirs ours' >out.mesh
    reference mpirun.openmpi -x $foam icoFoam -case theirs -parallel
    job "--strict -x $foam icoFoam -case ours -parallel" 'transfer_input_files = ours' \
        'transfer_output_files = ours'
    expect_lines 1 '^nProcs +: 4$' out.0
    for run in ours theirs; do user ap env $foam reconstructPar -case $run >out.mesh; done
    compare_results channel ours/4 theirs/4
}

# copy_example FILE...: copy these files of examples/ here
copy_example() {
    user ap env -C /share/src/examples cp -r --no-preserve=mode "$@" "$HERE"
}

# run_example NAME: submit the example, which must succeed without a message
run_example() {
    pool sh ap install /share/bin/pmix_condor_launch /usr/local/bin
    submit_file "$1.sub"
    expect_exit 0
    expect_no_message err
}

# Outside a job, the same script runs all ranks on one host with MPICH's mpirun.
# MPICH's idle ranks do not yield their CPU, so the case runs only five time steps.
test_the_allrun_example_matches_mpirun() {
    copy_example openfoam.sub openfoam.sh channel
    user ap sh -ec 'sed -i "s/^endTime .*/endTime 0.2;/; s/^writeInterval .*/writeInterval 5;/" \
        channel/system/controlDict; cp -r channel input'
    run_example openfoam
    (($(grep -Eo '\(n[123] [0-9]+\)' channel/log.icoFoam | sort -u | wc -l) > 1)) || fail "one host ran all ranks"
    mv channel ours
    mv input channel
    user n1 timeout "$WAIT_LIMIT" bash openfoam.sh /opt/openfoam >out-mpirun
    compare_results --unsteady channel ours/0.2 channel/0.2
}

test_the_parsl_example_runs_its_tasks_as_steps() {
    copy_example workflow.sub workflow.py sweep.c
    user ap mpicc.openmpi -o sweep sweep.c
    run_example workflow
    expect_sorted out '10 8.33e-04' '20 2.08e-04' '40 5.21e-05' '80 1.30e-05'
    expect_equal "$(cat error.{10,20,40,80})" "$(<out)"
}

# conda-forge's SU2 includes its own Open MPI and PMIx.  It needs shared storage,
# since its ranks write parts of one file.
test_su2_matches_mpirun() {
    cp "$CASES/ramp/ramp.cfg" .
    python3 "$CASES/ramp/mesh.py" >ramp.su2
    reference /opt/su2/bin/mpirun /opt/su2/bin/SU2_CFD -t 1 ramp.cfg
    mv flow.csv theirs.csv
    job "--wdir $HERE /opt/su2/bin/SU2_CFD ramp.cfg"
    expect_lines 1 'Exit Success' out.0
    expect_lines 1 'graph partitioning complete' out.0
    compare_results ramp flow.csv theirs.csv
}

tap_main "$@"
