#!/bin/bash
# Tests of the launcher under the pool's Slurm, whose three nodes have eight CPUs
# each.
# shellcheck source=test/lib/slurm.sh disable=SC2016
. "$(dirname "$0")/../lib/slurm.sh"

WHERE='echo $PCL_RANK $(uname -n) $OMP_NUM_THREADS'

test_each_node_runs_the_tasks_that_it_was_granted() {
    run 0 salloc -Q -N2 -n2 --exclusive pmix_condor_launch sh -c "$WHERE"
    expect_sorted out '0 n1 1' '1 n2 1'
    run 0 salloc -Q -N3 -n11 -c2 sh -c 'echo $SLURM_TASKS_PER_NODE; pmix_condor_launch sh -c "$0"' "$WHERE"
    expect_sorted out '4(x2),3' {0..3}' n1 2' {4..7}' n2 2' {8..10}' n3 2'
    expect_no_message err
}

# Each launcher is alone on its node, and so starts OpenPMIx before it knows its ranks.
test_a_pmix_server_that_cannot_start_fails_only_a_node_with_ranks() {
    script node <<'END'
((SLURM_PROCID != 2)) || export PMIX_MCA_psec=absent
exec pmix_condor_launch "$@"
END
    run 0 srun -Q -N3 -n3 ./node -n 2 echo ran
    expect_lines 2 '^ran$' out
    run 125 srun -Q -N3 -n3 ./node true
    expect_lines 1 'slot 2 on n3: cannot start the PMIx server' err
    expect_lines 0 'Segmentation' err
}

test_usage_suggests_slurms_own_option() {
    local use=(python3 /share/src/test/programs/use_memory.py private 150)
    run 0 salloc -Q -N2 -n2 --mem=500 pmix_condor_launch --usage "${use[@]}"
    expect_lines 2 'usage: [01] +n[12] +1 .* 500 MiB +1[5-9][0-9] MiB$' err
    expect_lines 1 'suggests --mem=256M$' err
    run 0 srun -Q -N1 -n2 -c2 --mem-per-cpu=300 pmix_condor_launch --usage "${use[@]}"
    expect_lines 2 'usage: [01] +n1 +2 .* 600 MiB +1[5-9][0-9] MiB$' err
    expect_lines 1 'suggests --mem-per-cpu=128M$' err
}

test_fewer_ranks_spread_and_more_are_refused() {
    run 0 salloc -Q -N3 --ntasks-per-node 4 pmix_condor_launch -n 3 sh -c "$WHERE"
    expect_sorted out '0 n1 4' '1 n2 4' '2 n3 4'
    run 125 salloc -Q -N2 -n2 pmix_condor_launch -n 3 true
    expect_message 'ask Slurm for more tasks'
    run 125 salloc -Q -N2 -n2 pmix_condor_launch --bogus true
    expect_message 'unknown option'
}

test_open_mpi_and_mpich_need_no_plugin_or_shared_directory() {
    local program
    for program in mpi_check.{openmpi,mpich}; do
        run 0 env -C /tmp salloc -Q -N3 -n5 pmix_condor_launch "$program"
        expect_lines 5 '^rank [0-4] of 5 .* ok$' out
        expect_no_message err
    done
}

test_a_job_scripts_srun_and_mpirun_start_steps() {
    script job <<'END'
echo "script $SLURM_NTASKS $PCL_SLOTS $PCL_CPUS"
srun sh -c 'echo $SLURM_PROCID $SLURM_NTASKS $SLURMD_NODENAME $(uname -n) $OMP_NUM_THREADS'
mpirun -np "$SLURM_NTASKS" mpi_check.openmpi | grep -c 'of 6 .* ok$'
srun -n 2 false
END
    run 1 salloc -Q -N3 --ntasks-per-node 2 -c2 pmix_condor_launch --script job
    expect_sorted out 'script 6 3 12' {0,1}' 6 n1 n1 2' {2,3}' 6 n2 n2 2' {4,5}' 6 n3 n3 2' 6
    expect_lines 1 'exited with status 1; ending the step' err
}

test_a_rank_that_calls_srun_or_mpirun_gets_a_world_of_its_own() {
    script rank <<'END'
srun -N 2 -n 2 uname -n
mpirun.openmpi --oversubscribe -n 2 mpi_check.openmpi | grep -c 'of 2 .* ok$'
END
    run 0 salloc -Q -N3 --ntasks-per-node 2 pmix_condor_launch -n 1 ./rank
    expect_sorted out n1 n2 2
    run 0 salloc -Q -N1 -n4 pmix_condor_launch -n 1 srun -n 4 uname -n
    expect_sorted out n1 n1 n1 n1
    run 0 srun -N1 -n1 -c4 pmix_condor_launch -n 1 -c 2 srun -n 1 uname -n
    expect_sorted out n1
}

# Writes ./describe, which prints Slurm's variables for a task on one line.
write_describe() {
    script describe <<'END'
for name in PROCID LOCALID NODEID GTIDS NTASKS NPROCS NNODES TASKS_PER_NODE CPUS_PER_TASK \
    STEP_{NUM_TASKS,NUM_NODES,TASKS_PER_NODE}; do
    line+=" $name=$(printenv SLURM_$name)"
done
echo $SLURMD_NODENAME $line $(scontrol show hostnames "$SLURM_STEP_NODELIST")
END
}

# expect_as_under_srun COUNT OPTION...: "out" must have the COUNT lines that
# ./describe prints under Slurm's own srun with these options.
expect_as_under_srun() {
    expect_lines "$1" PROCID out
    await queue_is_empty
    expect_equal "$(sort out)" "$(slurm srun "${@:2}" ./describe | sort)"
}

test_ranks_get_the_variables_that_srun_would_give_them() {
    write_describe
    run 0 salloc -Q -N3 -n11 -c2 pmix_condor_launch ./describe
    expect_as_under_srun 11 -N3 -n11 -c2
    run 0 salloc -Q -N3 --ntasks-per-node 2 pmix_condor_launch -n 2 ./describe
    expect_as_under_srun 2 -N2 -n2
    run 0 srun -N3 -n5 -m cyclic pmix_condor_launch ./describe
    expect_as_under_srun 5 -N3 -n5 -m cyclic
    run 0 srun -N2 --ntasks-per-node 2 -c2 pmix_condor_launch -c 1 ./describe
    expect_as_under_srun 8 -N2 --ntasks-per-node 4 -c1
    printf '%s\n' '#!/bin/sh' 'srun -N2 --ntasks-per-node 2 -c2 ./describe' >job
    run 0 salloc -Q -N3 --ntasks-per-node 4 pmix_condor_launch --script job
    expect_as_under_srun 4 -N2 --ntasks-per-node 2 -c2
}

test_a_spawned_world_is_described_as_a_step_of_its_own() {
    write_describe
    script child <<<'./describe; exec mpi_dynamic.openmpi "$@"'
    run 0 salloc -Q -N2 --ntasks-per-node 2 pmix_condor_launch -n 3 mpi_dynamic.openmpi spawn-one child ./child
    sed -i /PROCID/!d out
    expect_as_under_srun 1 -w n2 -n1
}

test_a_job_script_gets_the_variables_that_sbatch_would_give_it() {
    script job <<'END'
env | grep -E '^SLURM_(STEP|NTASKS=|NNODES|TASKS_PER|PROCID|CPUS_PER_TASK)' | sort
echo end
END
    run 0 salloc -Q -N3 -n11 -c2 pmix_condor_launch --script job
    slurm sbatch -Q -N3 -n11 -c2 -o out.sbatch job
    await grep -qs end out.sbatch
    diff out out.sbatch
}

test_the_example_batch_script_runs() {
    user ap mpicc.openmpi -o hello /share/src/examples/hello.c
    slurm sbatch -Q /share/src/examples/slurm.sh
    await has_lines 7 '^rank [0-6] of 7, in slot [0-2] on n[123]; the ranks sum to 21$' out
}

test_stdin_goes_to_rank_0_and_a_failed_rank_sets_the_status() {
    seq 100000 >numbers
    run 0 salloc -Q -N3 -n3 pmix_condor_launch cat <numbers
    cmp out numbers
    run 0 salloc -Q -N1 -n2 pmix_condor_launch cat <numbers
    cmp out numbers
    run 7 salloc -Q -N3 -n3 pmix_condor_launch sh -c '[ $PCL_RANK != 2 ] || exit 7; sleep 1000'
    expect_message 'rank 2 \(slot 2 on n3\) exited with status 7'
}

test_signals_arrive_once_and_sigterm_allows_a_grace_period() {
    script rank <<'END'
trap 'echo got_usr1' USR1
trap 'echo saved; exit 0' TERM
echo ready
while :; do sleep 0.05; done 2>/dev/null
END
    script job <<'END'
pmix_condor_launch ./rank >out &
until [[ $(grep -cs ready out) == 3 ]]; do sleep 0.02; done
kill -USR1 $!
until (($(grep -c got_usr1 out) >= 3)); do sleep 0.02; done
kill $!
wait $!
END
    slurm salloc -Q -N2 -n3 ./job
    expect_sorted out {ready,got_usr1,saved}{,,}
}

has_launcher_and_watchdog() {
    (($(pool sh "$1" pgrep -cf '^pmix_condor_launch') >= 2))
}

# Each launcher has a rendezvous of its own, so none can join.  A launcher that has started
# its watchdog takes signals.
test_a_signal_gives_one_message_for_all_slots_that_have_not_joined() {
    local node status=0
    mkdir 0 1 2
    slurm srun -Q -N3 sh -c 'exec pmix_condor_launch --rendezvous $SLURM_PROCID true' 2>err &
    for node in "${NODES[@]}"; do await has_launcher_and_watchdog "$node"; done
    slurm scancel --signal TERM "$(slurm squeue -hs -o %i)"
    wait $! || status=$?
    expect_equal $status 143
    expect_message 'slot 0 .*got SIGTERM'
}

test_a_ranks_output_is_never_taken_for_slot_0s_failure() {
    run 0 salloc -Q -N2 -n2 pmix_condor_launch -n 1 sh -c 'echo "${PCL_SLURM_TAG:-pmix_condor_launch} failed 3"'
    expect_equal "$(<out)" 'pmix_condor_launch failed 3'
}

test_srun_may_start_a_launcher_for_each_task() {
    run 0 srun -N3 -n5 -c2 -m cyclic pmix_condor_launch sh -c 'echo $((PCL_RANK - SLURM_PROCID)) $OMP_NUM_THREADS'
    expect_lines 5 '^0 2$' out
    mkdir rendezvous
    run 0 srun -N2 --ntasks-per-node 2 --chdir /tmp pmix_condor_launch --rendezvous "$HERE/rendezvous" mpi_check.openmpi
    expect_lines 4 '^rank [0-3] of 4 .* node-size 2 ok$' out
    expect_equal "$(find . -name 'pmix_condor_launch*')" ''
}

test_colon_arguments_are_not_interpreted_by_srun() {
    run 0 salloc -Q -N2 -n2 pmix_condor_launch -n 1 echo a :: : -n 1 echo b
    expect_sorted out 'a ::' b
}

test_output_during_the_grace_period_survives_scancel() {
    script rank <<'END'
trap 'until [[ -e go ]]; do sleep 0.05; done; echo saved; exit 0' TERM
echo ready
while :; do sleep 0.05; done 2>/dev/null
END
    local job
    job=$(slurm sbatch --parsable -N2 -n2 -o out --wrap 'exec pmix_condor_launch ./rank')
    await has_lines 2 '^ready$' out
    slurm scancel "$job"
    await grep -q 'JOB.*CANCELLED' out
    slurm touch go
    await has_lines 2 '^saved$' out
}

test_a_stalled_reader_does_not_delay_a_signal() {
    script job <<'END'
mkfifo pipe
exec 3<>pipe
pmix_condor_launch yes >pipe &
head -c 100000 <&3 >/dev/null
kill $!
wait $!
END
    run 143 salloc -Q -N2 -n2 ./job
}

test_an_unwritable_rendezvous_directory_is_reported() {
    run 125 env -C /usr srun -N2 -n2 pmix_condor_launch true
    expect_lines 2 'cannot write to the rendezvous directory /usr: .*; give --rendezvous a directory' err
}

test_torch_counts_sruns_tasks_by_host() {
    run 0 srun -N2 --ntasks-per-node 2 pmix_condor_launch --torch sh -c 'echo $RANK $NODE_RANK $LOCAL_RANK $LOCAL_WORLD_SIZE'
    expect_sorted out '0 0 0 2' '1 0 1 2' '2 1 0 2' '3 1 1 2'
}

test_a_glidein_ignores_slurm() {
    echo 'Cpus = 3' >machine.ad
    run 0 salloc -Q -N2 -n2 env _CONDOR_MACHINE_AD=machine.ad pmix_condor_launch sh -c "$WHERE"
    expect_sorted out {0..2}' ap 1'
    run 0 srun -n1 env _CONDOR_MACHINE_AD=machine.ad pmix_condor_launch -n 1 env
    expect_lines 0 '^SLURM_(JOB|STEP|.*TASKS|PROCID|.*NODE)|HYDRA' out
    expect_lines 1 ^SLURM_CONF= out
}

# Slurm needs only a device file for each GPU, so this test creates dummy ones.
test_ranks_get_the_gpus_that_slurm_granted() {
    local host
    for host in ap "${NODES[@]}"; do
        pool sh "$host" sh -c 'for i in 0 1 2; do mknod /dev/gpu$i c 195 $i; done; cd /etc/slurm
            echo "NodeName=n[1-3] Name=gpu File=/dev/gpu[0-2] Flags=nvidia_gpu_env" >gres.conf
            sed -i "s/CPUs=8/& Gres=gpu:3/; \$aGresTypes=gpu" slurm.conf'
    done
    pool sh ap scontrol reconfigure
    await slurm srun -Q -N3 --gpus-per-node 3 true
    run 0 salloc -Q -N2 -n4 --gpus-per-task 1 pmix_condor_launch sh -c 'echo $(uname -n) $CUDA_VISIBLE_DEVICES'
    expect_equal "$(sort -u out | grep -cE '^n[12] [012]$')" 4
    run 0 salloc -Q -N2 -n4 --ntasks-per-gpu 2 pmix_condor_launch --per-gpu 2 printenv CUDA_VISIBLE_DEVICES
    expect_sorted out 0 0 0 0
    run 125 salloc -Q -N1 pmix_condor_launch --per-gpu 1 true
    expect_message 'needs a GPU'
}

tap_main "$@"
