#!/bin/bash
# The files that the MPI libraries of killed ranks leave in /dev/shm.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# UCX keeps its files for the whole run, as it does for ranks in containers.
KEEP_FILES=(-x UCX_POSIX_USE_PROC_LINK=n)

prepare() {
    [[ -n ${PCL_TEST_OWN_SHM:-} ]] || skip "/dev/shm is shared with other programs"
    build_mpi mpich mpi_client
    BEFORE=$(mpi_files)
}

mpi_files() {
    find /dev/shm -maxdepth 1 -type f | sort
}

is_as_before() {
    [[ $(mpi_files) == "$BEFORE" ]]
}

# MPICH 4.0 creates the first two files in MPI_Init, and the third for the window.
test_a_rank_that_is_killed_while_sharing_memory_leaves_nothing() {
    local at
    prepare
    cc -shared -fPIC -o die.so "$TEST_DIR/programs/die_at_unlink.c"
    for at in 1 2 3; do
        launch 137 -n 2 env LD_PRELOAD=./die.so DIE_AT=$at DIE_COMMAND='kill -KILL $PPID' ./mpi_client
        expect_equal "$(mpi_files)" "$BEFORE"
    done
}

test_the_files_of_another_job_and_of_the_user_survive() {
    prepare
    start 0 -n 2 "${KEEP_FILES[@]}" ./mpi_client 'touch ready; until [ -e go ]; do sleep 0.05; done'
    await test -e ready
    BEFORE=$(mpi_files)
    launch 137 -n 2 "${KEEP_FILES[@]}" ./mpi_client 'touch /dev/shm/users-own; kill -KILL $PPID'
    rm /dev/shm/users-own
    expect_equal "$(mpi_files)" "$BEFORE"
    touch go
    finish 0
}

# UCX fills a new file before it maps it, and does so for several files in turn.
test_a_rank_that_is_killed_while_creating_files_leaves_nothing() {
    prepare
    touch /dev/shm/ucx_shm_posix_only_read
    launch 3 -n 1 bash -c 'exec </dev/shm/ucx_shm_posix_only_read
        for i in {1..500}; do exec {fd}>/dev/shm/ucx_shm_posix_$i; sleep 0.001; done; sleep 1000' \
        : -n 1 bash -c 'until [ -e /dev/shm/ucx_shm_posix_100 ]; do sleep 0.01; done; exit 3'
    rm /dev/shm/ucx_shm_posix_only_read
    expect_equal "$(mpi_files)" "$BEFORE"
}

test_a_rank_that_a_forwarded_signal_ends_leaves_nothing() {
    prepare
    launch 143 -n 1 bash -c 'exec 3>/dev/shm/ucx_shm_posix_1; kill $PPID; exec sleep 1000'
    expect_equal "$(mpi_files)" "$BEFORE"
}

are_all_claimed() {
    local file
    for file in $(comm -13 <(echo "$BEFORE") <(mpi_files)); do
        [[ $file == */mpich_shm_* || -n $(find "$TMPDIR" -name "shm.${file##*/}") ]] || return
    done
}

test_a_killed_launcher_leaves_nothing() {
    prepare
    start 0 -n 2 "${KEEP_FILES[@]}" ./mpi_client 'touch ready; sleep 1000'
    await test -e ready
    ! is_as_before || skip "this MPICH keeps no files"
    await are_all_claimed
    kill -KILL "${PIDS[0]}"
    finish 137
    await is_as_before
}

tap_main "$@"
