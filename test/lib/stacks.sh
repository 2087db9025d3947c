# shellcheck shell=bash
# What the tests of --stacks share, on this machine and on the pool.

# are_ready COUNT: succeeds once that many ranks have created their files.
are_ready() {
    [[ $(find . -maxdepth 1 -name 'ready.*' | wc -l) == "$1" ]]
}

# deadlock_line odd|others: prints the line of that call in mpi_deadlock.c.
deadlock_line() {
    grep -nF "/* $1 */" "$TEST_DIR/programs/mpi_deadlock.c" | cut -d: -f1
}

# shows_deadlock FILE RANK OTHERS: succeeds if FILE has exactly the two stacks of
# mpi_deadlock, and the odd rank's first.
shows_deadlock() {
    local pattern
    pattern="^rank $2 \(slot [0-9]+ on [^ ]+, process [0-9]+\): mpi_deadlock[.a-z]*
    MPI_Recv in libmpi[^ ]+
    receive_halo at mpi_deadlock.c:$(deadlock_line odd)
    main at mpi_deadlock.c:[0-9]+
ranks $3: mpi_deadlock[.a-z]*
    MPI_Barrier in libmpi[^ ]+
    main at mpi_deadlock.c:$(deadlock_line others)$"
    [[ $(<"$1") =~ $pattern ]]
}

# The remaining functions are for the tests on this machine.

take_stacks() {
    launch 0 --stacks "${PIDS[0]}"
}

# stacks_have COUNT PATTERN: takes the stacks, and succeeds if COUNT lines match.
stacks_have() {
    take_stacks
    has_lines "$@" out
}

build_cases() {
    [[ -e $SUITE/stack_cases ]] ||
        cc -g -pthread -o "$SUITE/stack_cases" "$TEST_DIR/programs/stack_cases.c"
    [[ -e stack_cases ]] || cp "$SUITE/stack_cases" .
}

# Opening the program's debug information blocks, as on a dead file server.
build_cases_with_stuck_debug_file() {
    build_cases
    touch stuck.debug
    objcopy --strip-debug --add-gnu-debuglink=stuck.debug stack_cases
    rm stuck.debug
    mkfifo stuck.debug
}

# start_cases RANKS ARGUMENT...: starts a job of stack_cases, and waits for it.
start_cases() {
    build_cases
    start 0 --oversubscribe "${@:2}"
    await are_ready "$1"
}

end_cases() {
    touch go
    finish 0 0
}
