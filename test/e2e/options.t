#!/bin/bash
# The command line and --help.  A bad option or program must produce one message
# and start no rank in any slot.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

# expect_refusal STATUS MESSAGE OPTION...: the launcher must print only that
# message, exit with STATUS, and start no rank.
expect_refusal() {
    launch "$1" "${@:3}" touch started
    expect_message "$2"
    [[ ! -e started && $(wc -l <err) == 1 ]]
}

test_bad_options_get_one_message() {
    expect_refusal 125 "unknown option '--bogus'" --bogus
    expect_refusal 125 "unknown option '--bogus'" --slots 3 --bogus
    expect_refusal 125 "-n needs a number of ranks from 1 .*, not 'two'" -n two
    expect_refusal 125 "-np needs a number.*not '0'" -np 0
    expect_refusal 125 "--rank-by needs 'host' or 'slot'" --rank-by core
    expect_refusal 125 "--label takes no value" --label=1
    expect_refusal 125 "--timeout needs a time" --timeout soon
    expect_refusal 125 "-x needs NAME or NAME=VALUE" -x =1
    expect_refusal 125 "--slot needs I/N" --slot 2/2
    expect_refusal 125 "go together" --slot 0/2
    expect_refusal 125 "give only one" --local --slots 2
    expect_refusal 125 "--rendezvous needs a directory.*No such" --slot 0/2 --rendezvous no
    expect_refusal 125 "--wdir needs a directory.*No such" --slots 2 --wdir no
    expect_refusal 125 "':' needs a program on each side" true : :
    PCL_OPT_PER_SLOT=x expect_refusal 125 "PCL_OPT_PER_SLOT needs a number"
    launch 125
    expect_message "no program to run"
    launch 125 -n
    expect_message "-n needs a value"
}

test_an_impossible_plan_is_refused() {
    expect_refusal 125 "-n 7 is more than --per-slot 2 gives" --slots 3 -n 7 -ppn 2
    expect_refusal 125 "the limit is 16384" -n 20000
}

test_a_bad_option_in_one_slot_stops_all_slots() {
    start_slot 0 3 touch started
    start_slot 1 3 touch started
    await has_links 1 1
    start_slot 2 3 -c lots touch started
    finish 125
    expect_message "slot 2 on $HOST: -c needs a number" err.0
    [[ ! -e started && ! -s err.1 && ! -s err.2 ]]
}

test_a_bad_option_is_reported_before_the_join_timeout() {
    expect_refusal 125 "unknown option" --slot 0/2 --rendezvous rendezvous --bogus
    expect_refusal 125 "unknown option" --slot 1/2 --rendezvous rendezvous --bogus
}

test_a_program_missing_in_one_slot_stops_all_slots() {
    start_slot 0 3 touch started
    start_slot 1 3 no-such-program
    start_slot 2 3 touch started
    finish 127
    expect_message "slot 1 on $HOST: cannot find the program 'no-such" err.0
    [[ ! -e started ]]
}

test_a_program_that_cannot_run_is_reported_with_the_reason() {
    echo true >plain
    printf '#!/bin/sh\r\ntrue\r\n' >dos
    printf '#!/no/such/shell -e\n' >no_interpreter
    printf '\177ELF for another machine' >foreign
    launch 126 --slots 2 ./plain
    expect_message "permission denied; make it executable"
    chmod +x plain dos no_interpreter foreign
    launch 126 ./plain
    expect_message "begin it with a line such as #!/bin/sh"
    launch 126 ./dos
    expect_message "Windows line endings"
    launch 126 ./no_interpreter
    expect_message "its interpreter /no/such/shell is missing"
    launch 126 --slots 2 ./foreign
    expect_message "not built for this machine"
    launch 126 ./rendezvous
    expect_message "it is a directory"
    launch 127 ''
    expect_message "cannot find"
}

test_the_spellings_of_mpirun_and_srun_work() {
    local spelling
    for spelling in '-np 3' -n3 --ntasks=3 '-ppn 3' '--np 3 --'; do
        # shellcheck disable=SC2086
        launch 0 --tag-output $spelling echo -n x
        expect_sorted out '['{0,1,2}'] x'
    done
}

test_variables_set_options_unless_the_command_line_does() {
    PCL_OPT_NP=3 PCL_OPT_LABEL=1 launch 0 echo x
    expect_sorted out '['{0,1,2}'] x'
    PCL_OPT_NP=3 PCL_OPT_LABEL=no launch 0 -n 1 echo x
    expect_sorted out x
}

# Prints the headings and long options of the help in the file out, in order.
help_outline() {
    sed -nE 's/^([A-Z][a-z ]+):$/\1/p; s/^ {2,6}(-., )?(--[a-z-]+).*/\2/p' out
}

# Prints the same for the man page.
manual_outline() {
    sed -n '/^.SH OPTIONS/,/^.SS Options of other/{/^.SS/p; /^.TP/{n;s/\\-/-/g;p}}' \
        "$TEST_DIR/../docs/pmix_condor_launch.1" |
        sed -E '$d; s/^.SS //; s/^\.B[^-]*(-., )?(--[a-z-]+).*/\2/'
}

# help_example TITLE: prints the lines of that example in the file out
help_example() {
    sed -n "/^Example: $1/,/^\$/s/^  //p" out
}

test_help_and_manual_list_the_same_options_in_the_same_groups() {
    launch 0 --help
    diff <(help_outline) <(manual_outline)
    launch 0 --version
    expect_lines 1 '^pmix_condor_launch [0-9.]+$' out
}

test_help_is_grouped_by_task_with_the_common_options_first() {
    launch 0 --help
    help_outline >outline
    expect_equal "$(grep -v '^--' outline)" "$(printf '%s\n' 'Common options' 'Submitting a job' \
        'Placement and binding' 'Environment and output' Files Network \
        'Timeouts and failures' Diagnostics 'Selecting slots manually')"
    expect_equal "$(head -n 3 outline | paste -sd ' ')" 'Common options --np --per-slot'
}

test_help_states_every_default() {
    launch 0 --help
    expect_lines 1 '^Switches .* are off by default' out
    # Join each option's lines into one.
    sed -zE 's/\n {7,}/  /g' out | grep -E '^ {2,6}(-., )?--[a-z-]+ [^ ]' >with_value
    expect_lines 3 '^ +(-., )?--(np|bind-to|grace) ' with_value
    expect_equal "$(grep -v '  default: [^ ]' with_value)" ''
}

test_gang_needs_htcondor_and_gives_way_to_other_slots() {
    launch 125 --gang true
    expect_message 'needs an HTCondor job.*add --slots N'
    launch 0 --gang --slots 2 --per-slot 1 printenv PCL_SLOT
    expect_sorted out 0 1
    _CONDOR_NPROCS=1 _CONDOR_PROCNO=0 launch 0 --gang -n 1 true
}

test_help_fits_in_80_columns() {
    launch 0 --help
    expect_lines 0 '.{81}| $' out
}

test_help_ends_with_a_local_example_and_a_submit_file() {
    launch 0 --help
    expect_lines 3 '^Example: ' out
    help_example 'a local test run' >local.sh
    expect_lines 1 '^pmix_condor_launch --slots ' local.sh
    help_example 'an HTCondor submit file' >job.sub
    expect_lines 4 '^(universe = parallel|executable = .*/pmix_condor_launch|(arguments|machine_count) = .+)$' job.sub
    expect_equal "$(tail -n 1 out)" '  queue'
}

test_the_local_example_of_the_help_runs() {
    local words
    launch 0 --help
    read -ra words < <(help_example 'a local test run')
    printf '%s\n' '#!/bin/sh' 'echo "slot $PCL_SLOT"' >my_app
    chmod +x my_app
    launch 0 "${words[@]:1}"
    expect_sorted out '['{0,1}'] slot 0' '['{2,3}'] slot 1'
}

tap_main "$@"
