#!/bin/bash
# Tests of proxies under a Slurm of 130 nodes, where srun's streams carry their list.
# shellcheck source=test/lib/slurm.sh disable=SC2016
. "$(dirname "$0")/../lib/slurm.sh"
# shellcheck source=test/lib/timing.sh
. "$(dirname "$0")/../lib/timing.sh"

LAUNCH=(salloc -Q -N130 -n130 pmix_condor_launch --timing)

test_the_list_of_proxies_leaves_the_input_and_the_output_alone() {
    seq 100000 >input
    run 0 "${LAUNCH[@]}" cat <input
    cmp input out
    expect_few_handshakes err
}

# Release 0.1.0 neither passes nor reads the tag, and knows no list of proxies.
test_a_front_end_and_slots_that_share_no_tag_do_without_the_list() {
    script srun <<<'exec env -u PCL_SLURM_TAG /usr/bin/srun "$@"'
    seq 100000 >input
    run 0 env PATH="$HERE:/share/bin:/usr/bin" "${LAUNCH[@]}" cat <input
    cmp input out
}

test_both_mpi_families_run() {
    local mpi
    for mpi in openmpi mpich; do
        run 0 "${LAUNCH[@]}" mpi_check.$mpi
        expect_lines 130 '^rank .* of 130 .* ok$' out
    done
}

test_a_restart_has_proxies_in_both_kinds_of_tree() {
    local option
    echo text >input
    for option in --sync=off --broadcast=input; do
        run 0 "${LAUNCH[@]}" --restarts 2 --sync on $option sh -c \
            'if [ $PCL_RESTART = 2 ]; then cat input; else [ $PCL_RANK != 77 ]; fi'
        expect_lines 130 '^text$' out
        expect_few_handshakes err
    done
}

test_an_error_in_every_slot_ends_the_job() {
    run 125 "${LAUNCH[@]}" --network absent true
    expect_lines 1 'absent names no interface' err
    expect_equal "$(<out)" ''
}

tap_main "$@"
