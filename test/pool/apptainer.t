#!/bin/bash
# Jobs with container_image, under the real Apptainer.  test/packages puts Apptainer, the
# portable executable and an image in /share/portable.  The image has a shell and, in
# /opt, a build of examples/hello.c with each MPI.  It is a directory, because Debian's
# HTCondor lacks the file with which it tests for SIF images.  It is built from "root".
# shellcheck source=test/lib/submit.sh disable=SC2016
. "$(dirname "$0")/../lib/submit.sh"

LAUNCHER=/share/portable/pmix_condor_launch
CONTAINER=('universe = container' 'container_image = /share/portable/image' 'transfer_container = false'
    'executable = /share/portable/pmix_condor_launch' 'transfer_executable = true'
    'WantParallelScheduling = true'
    '+WantIOProxy = true' '+JobRequiresSandbox = true' 'output = out' 'error = err')

nodes_have_apptainer() {
    [[ $(user ap condor_status -const HasSandboxImage -af Machine | sort -u | wc -l) == 3 ]]
}

# enable_apptainer [SETTING]: each job's starter reads SETTING anew.  Apptainer stays
# enabled, because the dedicated scheduler misses changes to the slots that it holds.
enable_apptainer() {
    local node
    for node in "${NODES[@]}"; do
        printf '%s\n' 'SINGULARITY = /share/portable/apptainer/bin/apptainer' "${1:-}" |
            pool sh "$node" tee /etc/condor/config.d/60-apptainer
        nodes_have_apptainer || pool sh "$node" condor_reconfig
    done
    await nodes_have_apptainer
}

write_job() {
    cat >job <<'END'
#!/bin/sh -e
mpirun /opt/openmpi/hello
mpirun /opt/mpich/hello
srun sh -c 'echo "$APPTAINER_NAME" >file.$PCL_RANK'
END
    chmod +x job
}

# Both MPIs must have run across the hosts, and each rank's file must have returned.
expect_results() {
    expect_lines 28 '^rank [0-9]+ of 14, in slot [0-6] on n[123].*; the ranks sum to 91$' out
    expect_equal "$(grep -o ' on n[123]' out | sort -u | wc -l)" 3
    expect_equal "$(cat file.* | grep -cx image)" 14
}

check_job() {
    write_job
    UNDO+=(slots_release)
    submit 7 '--script job' "${CONTAINER[@]}" 'transfer_input_files = job' 'request_cpus = 2'
    expect_exit 0
    expect_results
}

# check_submit ARGUMENT...: --submit must choose a gang, though the pool has a dedicated
# scheduler.
check_submit() {
    write_job
    start --slots 7 --per-slot 2 "$@" --script job
    finish 0
    expect_lines 1 "submitted job $JOB, a gang of 7 slots" err
    expect_results
}

test_submit_runs_a_gang_in_an_image_that_the_hosts_share() {
    enable_apptainer 'SINGULARITY_TARGET_DIR = /srv'
    check_submit --submit-line 'container_image = /share/portable/image' \
        --submit-line 'transfer_container = false'
}

test_submit_sends_the_image_and_does_not_return_it() {
    enable_apptainer
    cp -r "$SUITE_PARENT/portable/image" .
    touch before
    check_submit --submit-line 'container_image = image'
    expect_equal "$(find image -cnewer before)" ''
}

# The image "root" lacks the script with which HTCondor tests an image.
test_submit_shows_why_an_image_does_not_start() {
    enable_apptainer
    start --slots 1 --submit-line 'container_image = /share/portable/root' \
        --submit-line 'transfer_container = false' true
    await_message 'waits to run again: Singularity test failed'
    signal_waiter TERM
    finish 143
}

test_a_container_job_is_one_world() {
    enable_apptainer
    check_job
}

test_the_scratch_directory_may_have_another_path_in_the_container() {
    enable_apptainer 'SINGULARITY_TARGET_DIR = /srv'
    check_job
}

tap_main "$@"
