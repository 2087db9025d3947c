#!/bin/bash
# The ranks' stacks, from --stacks and at --timeout: what they show, and that
# taking them does the job no harm.
# shellcheck source=test/lib/e2e.sh
. "$(dirname "$0")/../lib/e2e.sh"
# shellcheck source=test/lib/stacks.sh
. "$TEST_DIR/lib/stacks.sh"

# The freed memory that ASan keeps counts toward the unwinder's limit.
ASAN_OPTIONS+=:quarantine_size_mb=32

stacks_show_deadlock() {
    take_stacks
    shows_deadlock out "$@"
}

# Eighteen slots make a tree of two levels, and the MPI program is a shell's child.
check_deadlock() {
    build_mpi "$1" mpi_deadlock
    start 0 --slots 18 -n 10 sh -c './mpi_deadlock 9 | cat'
    await are_ready 10
    await stacks_show_deadlock 9 0-8
    kill "${PIDS[0]}"
    finish 143
}

test_stacks_show_the_odd_rank_of_open_mpi() {
    check_deadlock openmpi
}

test_stacks_show_the_odd_rank_of_mpich() {
    check_deadlock mpich
}

test_recursion_folds_and_inlined_functions_show() {
    start_cases 3 -n 3 ./stack_cases recurse
    await stacks_have 1 '^ranks 0-2: stack_cases$'
    expect_lines 1 '^    reach_bottom at stack_cases.c:[0-9]+ \(inlined\)$' out
    expect_lines 1 '^    recurse at stack_cases.c:[0-9]+ \(recursive\)$' out
    expect_lines 1 '^    main at ' out
    end_cases
}

test_a_busy_rank_has_its_callers_wherever_it_is_stopped() {
    start_cases 8 -n 8 ./stack_cases spin
    for _ in {1..8}; do
        take_stacks
        expect_lines "$(grep -c ^rank out)" '^    run_spin at ' out
        expect_lines 0 'callers are unknown' out
    done
    end_cases
}

test_threads_follow_the_main_thread() {
    start_cases 1 -n 1 ./stack_cases threads
    await stacks_have 1 '^  3 other threads:$'
    expect_equal "$(grep -oE 'run_threads|await_go' out | xargs)" 'run_threads await_go'
    end_cases
}

test_cxx_and_fortran_names_are_as_in_the_source() {
    command -v c++ >/dev/null || skip "no C++ compiler"
    # The second name is the one that gfortran gives to a module's procedure.
    c++ -o names -x c++ - <<'END'
#include <unistd.h>
extern "C" void __solver_MOD_step() { pause(); }
namespace grid { void exchange(int) { __solver_MOD_step(); } }
int main() { grid::exchange(1); }
END
    launch 124 -n 1 --timeout "${PCL_TEST_SETTLE:-0.5}" ./names
    expect_lines 2 ' (solver::step|grid::exchange\(int\)) in names$' err
}

test_a_stripped_program_shows_addresses_for_addr2line() {
    build_cases
    strip -o stripped stack_cases
    start_cases 1 -n 1 ./stripped threads
    await stacks_have 1 '^  3 other threads:$'
    expect_equal "$(grep -oP 'stripped\+\K.*' out | addr2line -fe stack_cases | sed -n '1~2p' | xargs)" \
        'run_threads main await_go'
    end_cases
}

test_no_signal_is_lost_and_no_call_is_interrupted() {
    mkfifo fifo
    start_cases 3 -n 1 ./stack_cases signals : -n 1 ./stack_cases epoll : -n 1 ./stack_cases vfork
    await stacks_have 3 '^    (run_signals|run_epoll) at |, in uninterruptible sleep'
    for _ in {1..10}; do take_stacks; done
    echo 1<>fifo
    end_cases
    expect_lines 1 '^received ([1-9][0-9]*) of \1 signals$' out.0
}

test_a_stopped_rank_stays_stopped() {
    local pid
    start_cases 1 -n 1 ./stack_cases recurse
    take_stacks
    pid=$(grep -oP 'process \K[0-9]+' out)
    kill -STOP "$pid"
    await stacks_have 1 ': stack_cases, stopped by a signal$'
    expect_lines 1 '^    main at ' out
    await grep -q '^State:.T' "/proc/$pid/status"
    kill -CONT "$pid"
    end_cases
}

test_where_ptrace_is_forbidden_proc_is_shown() {
    ((EUID != 0)) || skip "root may trace any process"
    start_cases 1 -n 1 ./stack_cases private
    await stacks_have 1 '^    the process is sleeping'
    expect_lines 1 '^    no stack: ptrace is forbidden' out
    end_cases
}

test_a_filter_that_kills_for_ptrace_does_not_end_the_job() {
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "LeakSanitizer needs ptrace"
    build_cases
    LAUNCHER=(./stack_cases seccomp "${LAUNCHER[@]}")
    start_cases 1 -n 1 ./stack_cases signals
    await stacks_have 1 '^    no stack: ptrace is forbidden'
    end_cases
}

test_a_killed_unwinder_costs_only_the_source_lines() {
    build_cases_with_stuck_debug_file
    start_cases 1 -n 1 ./stack_cases threads
    start 1 --stacks "${PIDS[0]}"
    await pgrep -P "${PIDS[0]}" -x pcl-unwinder >unwinder
    kill -SEGV "$(<unwinder)"
    finish 0 1
    expect_lines 1 '^    run_threads in stack_cases$' out.1
    expect_lines 1 'no source lines: the unwinder crashed' out.1
    end_cases
}

# The group has 20 MiB left.  The limit also covers what the unwinder starts with.
test_the_unwinder_leaves_the_slot_half_of_its_free_memory() {
    local pid limit
    [[ -z ${PCL_TEST_INSTRUMENTED:-} ]] || skip "a sanitizer's memory counts too"
    use_memory_group 300
    printf '%s\n' {anon,total_rss}\ $((280 << 20)) >group/memory.stat
    build_cases_with_stuck_debug_file
    start_cases 1 -n 1 ./stack_cases threads
    start 1 --stacks "${PIDS[0]}"
    pid=$(await pgrep -P "${PIDS[0]}" -x pcl-unwinder)
    limit=$(await grep -oP '^Max data size +\K[0-9]+' "/proc/$pid/limits")
    ((limit >= 10 << 20 && limit < 20 << 20)) || fail "the limit is $limit bytes"
    kill -ABRT "$pid"
    finish 0 1
    expect_lines 1 'no source lines: .* the slot has little free memory' out.1
    end_cases
}

# Slot 1's launcher is stopped, and slot 0's unwinder blocks.  Both wait at once.
test_a_silent_slot_is_named_and_a_stuck_unwinder_is_replaced() {
    build_cases_with_stuck_debug_file
    start_slots 3 ./stack_cases threads
    await are_ready 3
    kill -STOP "${PIDS[1]}"
    take_stacks
    kill -CONT "${PIDS[1]}"
    expect_lines 1 "^slot 1 on $HOST \(rank 1\) did not answer$" out
    expect_lines 1 '^ranks 0,2: stack_cases$' out
    expect_lines 1 'no source lines: .* took too long' out
    touch go
    finish 0
}

# debuginfod's client makes its cache before it asks a server.
test_debuginfod_is_not_asked() {
    build_cases
    strip stack_cases
    DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache \
        start_cases 1 -n 1 ./stack_cases threads
    await stacks_have 1 '^  3 other threads:$'
    [[ ! -e cache ]]
    end_cases
}

test_a_steps_timeout_shows_only_its_own_ranks() {
    build_cases
    cat >job.sh <<'END'
#!/bin/sh
mpirun -n 1 ./stack_cases threads &
mpirun -n 2 --timeout "${PCL_TEST_SETTLE:-0.5}" sleep 1000 2>step
echo "status $?"
wait
END
    start 0 --slots 3 --script job.sh
    await has_lines 1 '^status 124$' out.0
    expect_lines 1 '^pmix_condor_launch:   ranks 0-1: sleep$' step
    expect_lines 0 stack_cases step
    await stacks_have 1 '^step [12], rank 0 .*: stack_cases$'
    end_cases
}

test_a_scripts_timeout_shows_the_command_that_it_waits_for() {
    printf '%s\n' '#!/bin/sh' 'sleep 1000; echo never' >job.sh
    launch 124 --slots 1 --timeout "${PCL_TEST_SETTLE:-0.5}" --script job.sh
    expect_lines 1 '^pmix_condor_launch:   the job script \(process [0-9]+\): sleep$' err
}

tap_main "$@"
