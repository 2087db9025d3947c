#!/bin/bash
# Options that users know from mpirun, Hydra and srun; suggestions for mistyped
# options; --torch; and the options and messages that the manual quotes.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

test_options_of_other_launchers_are_accepted() {
    local show='echo $PCL_SLOT $OMP_NUM_THREADS ${OMPI_MCA_a:-} ${B:-} ${C:-}'
    launch 0 --slots 2 --allow-run-as-root --map-by ppr:2:node:PE=3 --mca a '^x,y z' -genv B 1=2 -genv C=3 sh -c "$show"
    expect_sorted out {0,0,1,1}' 3 ^x,y z 1=2 3'
    launch 0 --slots 2 --mpi=pmix --ntasks-per-node=3 -K sh -c 'echo $PCL_SLOT'
    expect_sorted out 0 0 0 1 1 1
    launch 0 -n 1 true : -n 1 -env B 4 sh -c 'echo $B'
    expect_sorted out 4
    launch 0 -n 1 --report-bindings true
    expect_lines 1 '^1 rank in 1 slot' out
}

# expect_refusal MESSAGE OPTION...: the launcher must exit 125 with that
# message, and start no rank.
expect_refusal() {
    launch 125 "${@:2}" touch started
    expect_message "$1"
    [[ ! -e started ]]
}

test_an_unsupported_option_is_refused_with_its_replacement() {
    expect_refusal 'the batch system chooses the hosts.*--per-slot' -H a,b
    expect_refusal '--map-by is another.*--per-gpu' --map-by ppr:2:socket
    expect_refusal "--per-slot needs a number.*'many'" --map-by ppr:many:node
    expect_refusal '--per-gpu' --gpus-per-task=1
    expect_refusal '--keep-going' --with-ft ulfm
    expect_refusal 'repeat -x' --export=ALL,A=1
    expect_refusal 'use --wdir' -D /tmp
    launch 125 --mca pml
    expect_message '--mca needs a name and a value'
}

test_a_mistyped_option_gets_a_suggestion() {
    expect_refusal 'did you mean --per-slot\?' --per-solt 1
    expect_refusal 'did you mean --oversubscribe\?' --oversub
    expect_refusal 'did you mean --dry-run\?' --dryrun
    expect_refusal 'did you mean --label\?' --tag-ouput
    expect_refusal "unknown option '--banana'; see" --banana
}

test_lists_may_have_spaces_after_their_commas() {
    launch 0 --slots 2 --network 'absent0, lo' true
    launch 0 -n 1 --dry-run --json --gpus 'GPU-aaaaaaaa, GPU-bbbbbbbb'
    expect_equal "$(jq -r '.ranks[0].gpus[].id' out | xargs)" 'GPU-aaaaaaaa GPU-bbbbbbbb'
}

test_every_spelling_in_the_manual_is_accepted() {
    local spelling count=0
    while read -r spelling; do
        launch 125 "$spelling="
        expect_lines 0 'unknown option' err
        ((++count))
    done < <(sed -n '/^.SH OPTIONS/,/^.SH ENV/{s/\\-/-/g;p}' "$TEST_DIR/../docs/pmix_condor_launch.1" |
        grep '^\.B' | grep -oE -- '[ "]--?[a-zA-Z][a-z-]*' | cut -c 2- | sort -u)
    ((count > 40))
}

test_troubleshooting_quotes_real_messages() {
    local words count=0
    while read -r words; do
        grep -aqF "$words" "$PCL_BUILD/pmix_condor_launch" || fail "no message has '$words'"
        ((++count))
    done < <(sed -n '/^## Before/,$s/^| `\([^`]*\)`.*/\1/p' "$TEST_DIR/../docs/troubleshooting.md")
    ((count > 20))
}

test_a_missing_library_is_named() {
    echo 'int gone(void) { return 0; }' | cc -shared -fPIC -o libgone.so -x c -
    echo 'int gone(void); int main(void) { return gone(); }' | cc -o app -x c - -L. -lgone
    launch 127 --slots 2 ./app
    expect_message 'cannot start, as its host lacks libgone.so; .*LD_LIBRARY_PATH'
    launch 0 --slots 2 -x LD_LIBRARY_PATH=. ./app
}

test_torch_sets_rank_variables_and_one_master_address() {
    launch 0 --slots 2 --per-slot 2 --torch sh -c \
        'echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $GROUP_RANK; echo $MASTER_ADDR:$MASTER_PORT >&2'
    expect_sorted out '0 4 0 2 0' '1 4 1 2 0' '2 4 0 2 1' '3 4 1 2 1'
    expect_lines 1 '^127.0.0.1:[0-9]{4,5}$' <(sort -u err)
    launch 0 -n 1 --torch -x MASTER_PORT=7 sh -c 'echo $MASTER_PORT $PET_MASTER_PORT $PET_NNODES'
    expect_sorted out '7 7 1'
}

test_two_torch_jobs_never_get_the_same_master_port() {
    local i
    for i in 0 1; do
        start $i -n 1 --torch --ports 23456-23457 bash -c 'echo $MASTER_PORT; until [[ -e go ]]; do sleep 0.02; done'
        await test -s out.$i
    done
    launch 125 -n 1 --torch --ports 23456-23457 true
    expect_message 'cannot find a free TCP port for MASTER_PORT'
    touch go
    finish 0
    expect_sorted <(cat out.[01]) 23456 23457
}

tap_main "$@"
