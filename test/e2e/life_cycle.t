#!/bin/bash
# The life cycle of a job and of its worlds: the state machines' trace, a spawned
# world that ends by itself, and an event loop that no slow call can block.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# states_of PREFIX: prints the states that the trace shows a machine entering.
states_of() {
    sed -n "s/^pmix_condor_launch: $1: [A-Z_]* -> \([A-Z_]*\) on [A-Z_]*$/\1/p" err | xargs
}

test_a_second_v_logs_each_transition() {
    launch 0 --slots 2 -v true
    expect_lines 0 ' -> ' err
    launch 0 --slots 2 -v -v true
    expect_equal "$(states_of leader)" 'ADDRESSES DISCOVER STAGE_IN PREPARE RUN STOP STAGE_OUT FLUSH REPORT EXIT'
    expect_equal "$(states_of 'slot 1: agent')" 'RUN WAIT_EOF KILL DRAIN DONE'
    expect_equal "$(states_of 'slot 1: agent: world 0')" 'READY RUN EXITED'
    launch 3 -n 1 -v -v sh -c 'exit 3'
    expect_lines 1 'leader: RUN -> DIAGNOSE on RANK_FAILED$' err
}

test_only_a_job_of_several_slots_loads_openssl() {
    launch 0 -n 1 sh -c 'cat /proc/$PPID/maps'
    grep -q ' /.*/libpmix' out || skip "this build embeds its libraries"
    expect_lines 0 /libssl out
    launch 0 --slots 2 -n 1 sh -c 'cat /proc/$PPID/maps'
    grep -q /libssl out || fail "OpenSSL is not loaded"
}

# Writes ./parent, which spawns two ranks of its argument through PMI-1, and then
# waits for the trace to show that their world has ended.
write_parent() {
    cat >parent <<'END'
#!/bin/bash
ask() { printf '%s\n' "$@" >&"$PMI_FD" && read -r reply <&"$PMI_FD"; }
ask 'cmd=init pmi_version=1'
ask mcmd=spawn nprocs=2 "execname=$1" totspawns=1 spawnssofar=1 argcnt=0 preput_num=0 info_num=0 endcmd
[[ $reply == *rc=0* ]] || { echo refused && ask cmd=finalize && exit; }
until grep -q 'world 1 has ended' err; do sleep 0.02; done
ask cmd=finalize
echo parent finished
END
    chmod +x parent
}

test_a_spawned_world_is_killed_by_itself_and_has_its_own_status() {
    write_parent
    printf '%s\n' '#!/bin/bash' '((PCL_RANK == 0)) || exit 0' 'exec pmix_client fence 10' >child
    chmod +x child
    launch 1 --slots 2 -n 1 --keep-going -v -v ./parent ./child
    expect_sorted out 'parent finished'
    expect_lines 1 'rank 1 of spawned world 1 .* without calling MPI_Init.*; the job continues$' err
    expect_lines 1 'world 1 has ended with status 1$' err
    expect_lines 1 'world 0 has ended with status 0$' err
    expect_equal "$(states_of 'slot 1: agent: world 1')" 'READY RUN EXITED REMOVED'
}

test_a_spawned_world_gets_the_warnings_of_the_first() {
    write_parent
    printf '%s\n' '#!/bin/bash' 'true || unshare --ipc --pid true' >child
    chmod +x child
    launch 0 -n 1 -v -v ./parent ./child
    expect_lines 1 "the ranks' containers share no memory, so" err
}

# check_loop_runs FIFO ARGUMENT...: the launcher must act on SIGTERM while it is
# blocked in reading FIFO.
check_loop_runs() {
    mkfifo "$1"
    start 0 "${@:2}"
    PCL_TEST_MARK=$CASE sh -c 'exec 3>"$1"; touch opened; exec sleep 1000' - "$1" &
    await test -e opened
    kill -TERM "${PIDS[0]}"
    finish 143
    kill $!
    expect_message 'got SIGTERM before the ranks started' err.0
}

test_a_slow_hwloc_does_not_block_the_launcher() {
    export HWLOC_XMLFILE=$PWD/machine.xml
    check_loop_runs machine.xml -n 1 true
}

test_a_slow_nvml_does_not_block_the_launcher() {
    export LD_LIBRARY_PATH=$PWD
    check_loop_runs libnvidia-ml.so.1 --dry-run --gpus GPU-0a1b2c3d true
}

test_a_slow_loader_does_not_block_the_launcher() {
    build_mpi mpich mpi_check
    check_loop_runs "$(ldd mpi_check | grep -om 1 'libmpi[a-z]*\.so\.[0-9]*' | head -n 1)" \
        -n 1 -x "LD_LIBRARY_PATH=$PWD" ./mpi_check
}

tap_main "$@"
