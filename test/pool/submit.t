#!/bin/bash
# Tests of --submit, on a pool with or without a dedicated scheduler.
# submit_faults.t has the slower tests of --wait.
# shellcheck source=test/lib/submit.sh disable=SC2016
. "$(dirname "$0")/../lib/submit.sh"

test_both_mpi_families_run_as_the_pool_allows() {
    local kind=gang
    ! has_dedicated_scheduler || kind='parallel job'
    cp ../../../bin/mpi_check.openmpi app
    echo 'mpirun ./app; mpirun "$1"' | script job
    start --slots 3 --per-slot 2 --script job /share/bin/mpi_check.mpich
    finish 0
    expect_lines 1 "submitted job $JOB, a $kind of 3 slots of 2 CPUs" err
    expect_lines 12 '^rank [0-5] of 6 .* ok$' out
    expect_lines 4 ' slot 2 ' out
    cmp out "job.$JOB.out"
}

# Prints COUNT random arguments, each followed by a NUL.
random_arguments() {
    local LC_ALL=C i j word
    local pieces=(' ' '  ' $'\t' "'" "''" '"' '""' "\\" "\\\\" '\"' '$' '$$' '(' ')' '[' ']' '$(Cluster)'
        '$(DOLLAR)' '$ENV(HOME)' '$RANDOM_CHOICE(a,b)' '$Fn(x)' '$(Node)' '#' ';' ',' '=' '@' '%' '`' '*'
        '-' '?' '{' '|' 'queue' 'n' '0' 'é' '日本' $'\xff' $'\xa0' $'\x01' $'\x1b' $'\x7f' $'\v' $'\f')
    RANDOM=${PCL_TEST_SEED:-1}
    for ((i = 0; i < $1; i++)); do
        word=
        for ((j = RANDOM % 6; j > 0; j--)); do word+=${pieces[RANDOM % ${#pieces[@]}]}; done
        [[ $word == *'$$('* ]] || printf '%s\0' "$word"
    done
    printf '%s\0' "last\\"
}

test_arguments_arrive_as_typed() {
    local arguments
    random_arguments 600 >expected
    mapfile -d '' arguments <expected
    start --slots 2 -n 1 printf '%s\0' "${arguments[@]}"
    finish 0
    cmp out expected
}

test_files_options_and_the_status_travel() {
    mkdir -p sub/deep 'a b' made ../far/dir ../far/linked tools
    echo 1 >sub/deep/in && echo 2 >'a b/c d' && echo 3 >x,y && echo 4 >../far/file && echo 5 >../far/dir/f
    echo 6 >../far/linked/f && echo 7 >absolute && echo 8 >extra && echo 9 >wide && echo typed >stdin
    ln -s ../far/linked link
    echo precious >job.1.out
    script tools/job <<'END'
echo $(cat "$1" "$2" "${3#--in=}" "$4" "$5"/f "$6" "$7" ex*ra wi*e) "$FOO" "$(cat)"
mkdir -p new/$PCL_RANK
echo $PCL_RANK | tee new/$PCL_RANK/f "$8$PCL_RANK" >sub/deep/out$PCL_RANK
[[ $PCL_RANK == 0 ]] || exit 0
printf 'no newline' >&2
echo changed >x,y
exit 3
END
    chown -R 4000 . && chmod 750 sub
    local before status=0
    before=$(stat -c '%n %a %i %y' sub/deep/in tools/job wide && stat -c '%n %a' . sub)
    user ap env PATH="$HERE/tools:/usr/bin" PCL_OPT_LABEL=1 PCL_OPT_SLOTS=2 FOO='f "o' sh -c 'exec "$@" <stdin' - \
        timeout "$WAIT_LIMIT" $LAUNCHER --submit --wait -x FOO --keep-going --transfer extra --broadcast wide \
        --submit-line 'getenv = true' job sub/deep/in 'a b/c d' --in=x,y ../far/file "${HERE%/*}/far/dir" \
        link/f "$HERE/absolute" made/f >out 2>err || status=$?
    expect_equal $status 3
    expect_sorted out '[0] 1 2 3 4 5 6 7 8 9 f "o typed' '[1] 1 2 3 4 5 6 7 8 9 f "o '
    expect_lines 1 'no newline' err
    expect_equal "$(cat new/?/f made/f? sub/deep/out? x,y job.1.out | xargs)" '0 1 0 1 0 1 changed precious'
    expect_equal "$(stat -c '%n %a %i %y' sub/deep/in tools/job wide && stat -c '%n %a' . sub)" "$before"
    [[ ! -e file && ! -e dir ]]
}

test_ctrl_c_removes_a_job_whose_output_has_begun() {
    script_waits_for_go
    start --slots 2 -n 2 ./job
    await has_lines 2 'is up' out
    signal_waiter INT
    finish 130
    expect_lines 1 "removing job $JOB" err
}

tap_main "$@"
