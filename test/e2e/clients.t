#!/bin/bash
# What real PMI-1 and PMIx clients do beyond the protocols' plain use.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# abort_with STATUS TEXT: a rank writes TEXT to PMI_FD, and awaits a reply.
abort_with() {
    launch "$1" -n 1 bash -c 'printf "%b" "$0" >&"$PMI_FD"; read -r <&"$PMI_FD"; echo replied' "$2"
    expect_lines 0 replied out
}

test_an_abort_may_have_any_message() {
    abort_with 7 'cmd=abort exitcode=7 error_msg=two words\n'
    expect_message 'code 7 .*two words'
    abort_with 8 'cmd=abort exitcode=8 message=first line:\nsecond line\n\ncmd=finalize\n'
    expect_message 'code 8 .*first line:'
    abort_with 9 "cmd=abort exitcode=9 message=long $(printf %09000d 0)\nmore\n"
    expect_message 'code 9 .*long 000'
    abort_with 10 'cmd=abort exitcode=10 no field name\n'
    expect_message 'code 10 '
}

test_a_service_name_may_have_spaces() {
    launch 0 -n 1 bash -c 'for request in "publish_name service=a b port=p" "lookup_name service=a "{b,c}; do
        echo "cmd=$request" >&"$PMI_FD"; read -r <&"$PMI_FD"; echo "$REPLY"; done'
    expect_sorted out 'cmd=publish_result rc=0 info=ok' 'cmd=lookup_result port=p rc=0 info=ok' \
        'cmd=lookup_result rc=1 msg=service_not_found'
}

# build_both: compiles mpi_client as ./openmpi and ./mpich.
build_both() {
    local family
    for family in openmpi mpich; do
        build_mpi $family mpi_client
        mv mpi_client $family
    done
}

# Rank 1 runs in a slot other than that of its PMIx server.
test_an_mpi_program_that_a_connected_rank_starts_ends_the_job() {
    local outer inner
    build_both
    for outer in openmpi mpich; do
        for inner in openmpi mpich; do
            launch 125 --slots 2 -n 2 ./$outer ./$inner
            expect_message 'rank 1 \(slot 1 on .*\) started a second MPI program.*MPI_Comm_spawn'
        done
    done
}

# MPICH 4.0 shuts PMI_FD down as it finalizes, so it can run only once.
test_a_script_may_run_mpi_programs_in_turn_and_they_may_run_commands() {
    build_both
    launch 0 --slots 2 -n 2 bash -c './openmpi "sleep 0"; ./mpich "sleep 0"; ./openmpi; :'
    expect_sorted out {0,1}' ok'{,,}
    expect_no_message err
}

# Open MPI 4 has the server empty PMIX_NSDIR as a rank finalizes.
test_an_mpi_program_leaves_the_launchers_files_for_the_next() {
    build_mpi openmpi mpi_client
    launch 0 --slots 2 -n 2 bash -c './mpi_client; ./mpi_client; test -s "$PCL_HOSTFILE"'
    # OpenPMIx 6 logs this harmless error for the handshake of an older client.
    expect_lines 0 ERROR <(grep -v UNPACK_READ_PAST_END_OF_BUFFER err)
}

# start_readers RANKS OPTION...: start ranks that end when end_reader tells them to
start_readers() {
    local rank
    for ((rank = 0; rank < $1; rank++)); do mkfifo input.$rank; done
    start 0 -n "$@" bash -c 'echo ${PMIX_SERVER_URI4##*:} >port.$PCL_RANK; echo $$ >rank.$PCL_RANK
        exec pmix_client input <>input.$PCL_RANK'
    await has_lines "$1" ready out.0
}

# end_reader RANK LINE: see the scenario "input" of pmix_client
end_reader() {
    echo "$2" 1<>"input.$1"
    await has_exited "$(<"rank.$1")"
}

# check_late_finalize STATUS: ranks 1 and 2 finalize, give up on the reply, and exit with
# STATUS.  Rank 1 is in the server's slot, and rank 2 in another.  Rank 0 must get to finish.
check_late_finalize() {
    start_readers 3 --slots 2
    block_pmix_server "$(<port.0)"
    echo "finalize $1" 1<>input.1
    end_reader 2 "finalize $1"
    await has_exited "$(<rank.1)"
    exec 7>&-
    end_reader 0 finalize
    finish "$1"
    expect_lines 1 '^0 ok$' out.0
}

test_a_finalize_counts_even_if_the_server_reads_it_after_the_exit() {
    check_late_finalize 0
    expect_no_message err.0
}

test_a_failure_after_such_a_finalize_lets_the_others_finish() {
    check_late_finalize 5
    expect_message 'status 5 after MPI_Finalize' err.0
}

test_a_failure_is_named_while_the_server_is_blocked() {
    local rank how
    for rank in 1 2; do for how in crash:139 3:3; do
        start_readers 3 --slots 2
        block_pmix_server "$(<port.0)"
        end_reader $rank ${how%:*}
        finish ${how#*:}
        expect_message "rank $rank .* (SIGSEGV|status 3)" err.0
        exec 7>&-
        rm input.* out.0
    done; done
}

test_a_pmix_program_after_one_that_did_not_finalize_ends_the_job() {
    local count
    build_mpi openmpi mpi_client
    for count in 1 2; do
        launch 1 --slots $count -n $count bash -c './mpi_client leave; ./mpi_client'
        expect_message 'the MPI program in the script of rank [01] .* without calling MPI_Finalize'
    done
}

test_a_program_that_did_not_finalize_is_not_taken_for_connected() {
    launcher -n 2 --keep-going bash -c 'pmix_dead_rank fence during || pmix_dead_rank - nothing' >out 2>err || :
    expect_sorted out {0,1}' ok'
    expect_lines 0 'second MPI program' err
}

test_a_ranks_directory_outlasts_mpi_finalize() {
    build_mpi openmpi mpi_client
    launch 0 -n 1 bash -c './mpi_client; test -d "$PMIX_SERVER_TMPDIR/world.0"'
}

# The test itself runs a client of the first step, which the launcher thus cannot
# kill.  A client of the second step would get the same descriptor.
test_a_world_that_ends_with_a_connected_client_does_not_block_the_next() {
    cat >job <<'END'
#!/bin/sh
mpirun -n 2 bash -c 'export -p | grep " PMIX_" >part.$PCL_RANK; mv part.$PCL_RANK variables.$PCL_RANK
    until [ -e mark.0.0 ]; do sleep 0.01; done; exit 1'
mpirun -n 2 pmix_client fence
END
    start 0 --oversubscribe --script job
    await test -e variables.0
    PCL_TEST_MARK=$CASE bash -c '. ./variables.0; exec pmix_client barrier' &>err.client &
    finish 0
    expect_sorted out.0 {0,1}' ok'
}

is_zombie() {
    grep -q '^State:.Z' "/proc/$1/status" && [[ $(ls "/proc/$1/task") == "$1" ]]
}

# The launcher is stopped, so OpenPMIx finds all of the connections ended at once.
# The first is that of the rank for which the fence waits.  MALLOC_PERTURB_ makes
# a use of freed memory crash.
test_ranks_that_die_together_around_a_fence_leave_the_server_working() {
    local pid
    cat >job <<'END'
#!/bin/sh
echo $PPID >launcher
mpirun -n 4 sh -c 'echo $$ >rank.$PCL_RANK; exec pmix_client wait 0'
echo "status $?"
mpirun -n 2 pmix_client fence
END
    MALLOC_PERTURB_=165 start 0 --oversubscribe --script job
    await has_lines 4 '^[0-3] waits$' out.0
    kill -STOP "$(<launcher)"
    for pid in $(<rank.0) $(<rank.1) $(<rank.2) $(<rank.3); do
        kill -KILL "$pid"
        await is_zombie "$pid"
    done
    kill -CONT "$(<launcher)"
    finish 0
    expect_sorted out.0 {0..3}' waits' {0,1}' ok' 'status 137'
}

# outlive OPERATION WHEN [OPTION...]: ranks 0 and 1 must outlive rank 2.
outlive() {
    rm -f dead err.0
    start 0 --keep-going -n 3 "${@:3}" pmix_dead_rank "$1" "$2"
    await has_lines 1 'rank 2 .*the job continues' err.0
    touch dead
    finish 137
    expect_sorted out.0 {0,1}' ok'
}

test_an_operation_that_names_a_dead_rank_returns() {
    local operation
    for operation in fence connect group get; do
        outlive $operation before
        outlive $operation before --slots 2 --rank-by host --separate-slots
    done
}

test_an_operation_returns_when_a_rank_that_it_names_dies() {
    local operation
    for operation in fence connect; do
        outlive $operation during
        outlive $operation during --slots 2 --rank-by host --separate-slots
    done
}

# The waits last for longer than a stall probe.
test_a_survivor_whose_wait_has_a_timeout_is_not_stuck() {
    touch dead
    start 0 --keep-going -n 3 pmix_dead_rank lookup=5 before
    start 1 --keep-going --slots 3 -n 3 --separate-slots pmix_dead_rank fence=5 before
    finish 137
    expect_sorted out.0 {0,1}' ok'
    expect_sorted out.1 {0,1}' ok'
}

# OpenPMIx never completes this operation, nor tells the launcher of it.
test_a_group_whose_member_dies_in_the_same_island_ends_the_job() {
    launch 137 --keep-going -n 3 pmix_dead_rank group during
}

tap_main "$@"
