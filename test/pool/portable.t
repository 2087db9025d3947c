#!/bin/bash
# Tests of the portable executable on hosts that have neither its libraries nor an
# MPI.  test/packages puts the executable in /share/portable, with one directory for
# each MPI that holds a build of examples/hello.c and its libraries.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

PORTABLE='executable = /share/portable/pmix_condor_launch'
HIDDEN='libdw|libpmix|libevent|libhwloc|libjansson|libmpi|libopen-pal|libucp'

on_nodes() {
    local node
    for node in "${NODES[@]}"; do pool sh "$node" sh -ec "$1"; done
}

# Remove the HIDDEN libraries from the execute hosts until this test ends.
hide_libraries() {
    UNDO+=("on_nodes 'cp -a /hidden/usr /; rm -r /hidden; ldconfig'")
    on_nodes "mkdir /hidden; find /usr/lib ! -type d | grep -E '/($HIDDEN)[^/]*$' >/hidden/list
        xargs cp -a --parents -t /hidden </hidden/list; xargs rm </hidden/list; ldconfig"
    expect_equal "$(on_nodes 'ldconfig -p' | grep -E "$HIDDEN")" ''
}

# run_hello MPI: run a job that transfers that MPI's directory
run_hello() {
    hide_libraries
    submit 7 "$1/hello" "$PORTABLE" "transfer_input_files = /share/portable/$1" \
        'request_cpus = 2' "$WAIT_FOR_ALL"
    expect_exit 0
    expect_lines 14 '^rank [0-9]+ of 14, in slot [0-6] on n[123].*; the ranks sum to 91$' out.0
    expect_equal "$(grep -o ' on n[123]' out.0 | sort -u | wc -l)" 3
    expect_no_message err.0
    expect_no_extra_output_files
}

expect_no_extra_output_files() {
    expect_equal "$(find . -mindepth 1 ! -name 'out.?' ! -name 'err.?' ! -name log ! -name job.sub)" ''
}

test_the_ordinary_build_cannot_start_without_its_libraries() {
    hide_libraries
    submit 1 true 'executable = /share/portable/ordinary'
    expect_exit 127
    expect_lines 1 'error while loading shared libraries' err.0
}

test_a_job_runs_with_a_transferred_open_mpi() {
    run_hello openmpi
}

test_a_job_runs_with_a_transferred_mpich() {
    run_hello mpich
}

test_a_timeout_shows_stacks_with_the_built_in_elfutils() {
    hide_libraries
    submit 2 '--timeout 1 sleep 1000' "$PORTABLE" "$WAIT_FOR_ALL"
    expect_exit 124
    expect_lines 1 '^pmix_condor_launch:   ranks 0-1: sleep$' err.0
    expect_lines 1 ' clock_nanosleep in libc' err.0
}

test_a_killed_launcher_leaves_nothing_to_transfer() {
    hide_libraries
    submit 2 "sh -c '[ \$PCL_SLOT = 0 ] || kill -KILL \$PPID; exec sleep 1000'" \
        "$PORTABLE" "$WAIT_FOR_ALL"
    await queue_is_empty
    expect_message 'slot 1' err.0
    expect_no_extra_output_files
}

tap_main "$@"
