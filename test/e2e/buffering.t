#!/bin/bash
# --buffering: lines that an MPI program has not flushed still arrive, and other
# programs keep a pipe.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

TELL='if [ -t 1 ]; then echo terminal; else echo pipe; fi'

# expect_lines_during_hang ARGUMENT...: both ranks' lines arrive while they hang.
expect_lines_during_hang() {
    rm -f out.0
    start 0 --slots 2 "$@"
    await has_lines 2 '^before [01]$' out.0
    kill -TERM "${PIDS[0]}"
    finish 143
}

# write_script NAME LINE...
write_script() {
    printf '%s\n' '#!/bin/sh' "${@:2}" >"$1"
    chmod +x "$1"
}

check_lines_survive() {
    build_mpi "$1" mpi_print
    launch 137 --slots 2 -n 2 ./mpi_print die
    expect_equal "$(wc -c <out)" 12800
    mkdir bin
    mv mpi_print bin
    write_script bin/wrapper '"$(dirname "$0")"/mpi_print "$@"' 'echo done'
    expect_lines_during_hang -n 2 bin/wrapper hang
}

test_open_mpi_lines_survive_a_kill_or_a_hang() {
    check_lines_survive openmpi
}

test_mpich_lines_survive_a_kill_or_a_hang() {
    check_lines_survive mpich
}

check_fortran_lines_survive() {
    "mpif90.$1" -o program "$TEST_DIR/programs/mpi_print.f90" || skip "no Fortran"
    expect_lines_during_hang -n 2 ./program
}

test_open_mpi_fortran_lines_survive_a_hang() {
    check_fortran_lines_survive openmpi
}

test_mpich_fortran_lines_survive_a_hang() {
    check_fortran_lines_survive mpich
}

test_python_lines_survive_a_hang() {
    /usr/bin/python3 -c 'import mpi4py' || skip "no mpi4py"
    unset PYTHONUNBUFFERED
    echo 'from mpi4py import MPI; rank = MPI.COMM_WORLD.rank' >solver.py
    echo 'import solver, signal; print("before", solver.rank); signal.pause()' >main.py
    expect_lines_during_hang -n 2 /usr/bin/python3 -B main.py
}

test_a_step_of_a_script_is_line_buffered() {
    build_mpi mpich mpi_print
    write_script job 'exec mpirun -n 2 ./mpi_print hang'
    expect_lines_during_hang --script ./job
}

test_binary_output_is_unchanged_behind_a_slow_reader() {
    build_mpi mpich mpi_print
    head -c 5000000 /dev/urandom >data
    launcher --slots 2 -n 2 ./mpi_print copy data | dd bs=512 status=none | cmp data -
}

test_a_wrapper_that_would_not_write_to_a_terminal_keeps_a_pipe() {
    build_mpi mpich mpi_print
    launch 0 -n 1 sh -c './mpi_print lines 3 | gzip'
    expect_equal "$(zcat <out | wc -c)" 192
    write_script wrapper './mpi_print lines 3 >result' 'tar cf - result'
    launch 0 -n 1 ./wrapper
    expect_equal "$(tar tf out)" result
    write_script wrapper './mpi_print lines 0' 'tar cz result'
    launch 0 -n 1 ./wrapper
    expect_equal "$(tar tf out)" result
    write_script wrapper 'nohup ./mpi_print lines 3 &' wait
    launch 0 -n 1 ./wrapper
    cmp out result
    write_script wrapper 'tar cf input.tar wrapper' 'gzip -c wrapper >input.gz' \
        'tar -c -f input.tar wrapper' 'tar t <input.tar >&2' 'nohup true >/dev/null' \
        './mpi_print lines 0' "$TELL"
    launch 0 -n 1 ./wrapper
    expect_sorted out terminal
}

test_the_options_choose_between_a_terminal_and_a_pipe() {
    build_mpi mpich mpi_print
    launch 0 -n 1 sh -c "$TELL"
    expect_sorted out pipe
    launch 0 -n 1 -u sh -c "$TELL"
    expect_sorted out terminal
    launch 0 -n 1 --buffering full sh -c "./mpi_print lines 0; $TELL"
    expect_sorted out pipe
    launch 125 --buffering none true
    expect_message "'auto', 'line' or 'full'"
}

test_steps_inherit_the_buffering_or_choose_their_own() {
    write_script tell "$TELL"
    write_script job ./tell 'srun -n 1 ./tell' 'srun -u -n 1 ./tell' \
        'mpirun --stream-buffering 1 -n 1 ./tell' 'mpirun --stream-buffering 2 -n 1 ./tell' \
        'pmix_condor_launch --buffering auto -n 1 ./tell'
    PATH=$PCL_BUILD:$PATH launch 0 --slots 1 --script ./job
    expect_equal "$(xargs <out)" 'pipe pipe terminal terminal pipe pipe'
    PATH=$PCL_BUILD:$PATH launch 0 --slots 1 --buffering line --script ./job
    expect_equal "$(xargs <out)" 'pipe terminal terminal terminal pipe pipe'
}

test_the_terminal_controls_nothing_and_starts_no_pager() {
    TERM=xterm PAGER=less launch 0 --slots 1 -n 1 -u -x GIT_PAGER=mine \
        setsid -w sh -c 'echo $TERM $PAGER $GIT_PAGER $(ps -o tty= $$) >/dev/stdout'
    expect_sorted out 'dumb cat mine ?'
}

test_a_process_that_keeps_the_terminal_open_does_not_delay_the_end() {
    write_script job 'srun -u -n 1 sh -c "(setsid sleep 1000 &); seq 20000"' 'echo end'
    launch 0 --slots 1 --script ./job
    { seq 20000 && echo end; } | cmp - out
}

test_a_closed_pipe_ends_the_job() {
    local status=0
    (set -o pipefail && launcher --slots 2 -n 2 -u yes 2>err | head -n 1 >out) || status=$?
    expect_equal "$status" 141
    expect_no_message err
}

test_ranks_get_pipes_when_the_host_has_no_more_terminals() {
    unshare -rm mount -t devpts devpts /dev/pts || skip "no mount namespaces"
    LAUNCHER=(unshare -rm sh -ec 'mount -t devpts -o max=2,ptmxmode=666 devpts /dev/pts
        mount --bind /dev/pts/ptmx /dev/ptmx; exec "$@"' - "${LAUNCHER[@]}")
    launch 0 --slots 1 -n 4 --oversubscribe -u sh -c "$TELL"
    expect_lines 2 terminal out
    expect_lines 2 pipe out
    expect_lines 1 'cannot open a pseudo-terminal' err
}

tap_main "$@"
