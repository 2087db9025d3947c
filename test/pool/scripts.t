#!/bin/bash
# Tests of job scripts without a shared file system, on a pool with static slots.
# shellcheck source=test/lib/pool.sh disable=SC2016
. "$(dirname "$0")/../lib/pool.sh"

test_a_script_of_several_stages_sees_one_directory() {
    mkdir case
    echo input | tee case/{input,stale} >/dev/null
    # HTCondor must be able to change the mode of each file that it returns.
    chown -R 4000 case
    script job <<'END'
set -e
cd case
rm stale
for i in 0 1 2; do mkdir part$i; echo "$(<input) $i" >part$i/mesh; done
mpirun -n 3 sh -ec 'test ! -e stale; cd part$PCL_SLOT; tr a-z A-Z <mesh >result'
cat part?/result >all
cd ..
mpirun -n 3 sh -ec 'test $PCL_SLOT != 2 || { cp case/all summary; rm -r case/part?; }'
mpirun -n 3 sh -ec 'mkdir -p unlisted; touch unlisted/$PCL_SLOT; echo $PCL_SLOT >trace'
echo done >>summary
END
    submit 3 '--script job' 'transfer_input_files = job, case' 'transfer_output_files = case, summary, trace' \
        'output = out' 'error = err'
    expect_exit 0
    expect_equal "$(xargs <summary)" 'INPUT 0 INPUT 1 INPUT 2 done'
    expect_equal "$(echo case/*)" 'case/all case/input case/stale'
    expect_lines 2 . err
    expect_lines 1 'different files named trace; ' err
    expect_lines 1 'will not return unlisted, trace.slot1, trace.slot2; ' err
}

# What the script does after its last step must reach the slots too.
test_a_scripts_checkpoint_leaves_no_stale_copy() {
    script job <<'END'
set -e
round=$(cat round 2>/dev/null || echo 0)
mpirun -n 3 sh -ec 'echo $(cat round part.* 2>/dev/null)'
mpirun -n 3 sh -ec "echo $round\$PCL_SLOT >part.\$PCL_SLOT"
rm "part.$round"
echo $((round + 1)) >round
exit $((round < 2 ? 85 : 0))
END
    submit 3 '--strict --script job' 'transfer_input_files = job' 'checkpoint_exit_code = 85' \
        'output = out' 'error = err'
    expect_exit 0
    expect_equal "$(uniq -c out | xargs)" '3 3 1 01 02 3 2 10 12'
    expect_equal "$(cat round part.* | xargs)" '3 20 21'
}

tap_main "$@"
