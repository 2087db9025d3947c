#!/bin/bash
# The bash completion script, tested by typing keys into an interactive bash.
# shellcheck source=test/lib/e2e.sh disable=SC2016
. "$(dirname "$0")/../lib/e2e.sh"

COMPLETION=$TEST_DIR/../packaging/completion/pmix_condor_launch

# type_keys KEYS: types the keys, and prints each word of the resulting command
# line.
type_keys() {
    printf '. %q\n%s\001printf "%%s\\n" \n' "$COMPLETION" "$1" |
        INPUTRC=/dev/null HISTFILE='' TERM=dumb setsid -w bash --norc -i 2>err.bash
    ! grep -E '^bash: ' err.bash | grep -vE 'job control|process group' >&2
}

# expect_tab ARGUMENTS RESULT [KEYS]: typing ARGUMENTS, KEYS and a tab must
# leave RESULT as the arguments.
expect_tab() {
    type_keys "pmix_condor_launch $1${3:-}"$'\t' >out
    expect_equal "$(paste -sd ' ' out)" "pmix_condor_launch $2"
}

# completions LINE: prints every completion of the line's last word, which is
# empty if the line ends with a space.
completions() {
    local before
    read -ra before <<<"${1% *}"
    type_keys "$1"$'\e*' | tail -n "+$((${#before[@]} + 1))" | sort | paste -sd ' '
}

test_every_long_option_of_the_help_is_offered() {
    launch 0 --help
    grep -oE '^ {2,6}(-., )?--[a-z0-9-]+' out | sed 's/.* //' | sort >options
    expect_lines 3 '^--(np|bind-to|version)$' options
    expect_equal "$(completions 'pmix_condor_launch --')" "$(paste -sd ' ' options)"
    expect_tab '-v -n 4 --oversub' '-v -n 4 --oversubscribe'
}

test_options_come_from_the_launcher_on_the_command_line() {
    printf '%s\n' '#!/bin/sh' 'echo "  -f, --flavour salt|sweet|TASTE of the ranks"' \
        'echo "      --plain                    no flavour"' >pmix_condor_launch
    chmod +x pmix_condor_launch
    expect_equal "$(completions './pmix_condor_launch -')" '--flavour --plain -f'
    expect_equal "$(completions './pmix_condor_launch --plain -f ')" 'salt sweet'
}

test_a_wrapped_description_is_not_taken_for_an_option() {
    printf '%s\n' '#!/bin/sh' 'echo "      --flavour salt|sweet"' \
        'echo "                           of the ranks; see also"' \
        'echo "                           --flavour and"' \
        'echo "                           --absent"' >pmix_condor_launch
    chmod +x pmix_condor_launch
    expect_equal "$(completions './pmix_condor_launch -')" --flavour
    expect_equal "$(completions './pmix_condor_launch --flavour ')" 'salt sweet'
}

test_the_choices_of_an_option_are_offered() {
    expect_equal "$(completions 'pmix_condor_launch --bind-to ')" 'auto core none numa'
    expect_equal "$(completions 'pmix_condor_launch -rank-by ')" 'host slot'
    expect_tab '--output=me' '--output=merged'
    expect_tab '--output me --label' '--output merged --label' $'\002\002\002\002\002\002\002\002'
}

test_directories_files_and_variables_are_completed_as_values() {
    mkdir run
    touch run.xml
    expect_tab '--wdir ru' '--wdir run/'
    expect_tab '--topology run.' '--topology run.xml'
    SOME_SETTING=1 expect_tab '-x SOME_SET' '-x SOME_SETTING'
    expect_tab '--network I' '--network I'
    expect_tab '-n run.' '-n run.'
}

test_the_program_is_a_command_or_a_file() {
    touch zz_app
    expect_tab '-n 2 pmix_condor_lau' '-n 2 pmix_condor_launch'
    expect_tab '--label zz_' '--label zz_app'
    expect_tab './zz_' './zz_app'
}

test_only_files_are_completed_after_the_program() {
    touch 'my input.dat'
    expect_tab './app my' './app my input.dat'
    expect_tab './app --oversub' './app --oversub'
    expect_tab './app --output loc' './app --output loc'
    expect_tab './app 1:2 --oversub' './app 1:2 --oversub'
    expect_tab './app a : --wd' './app a : --wdir'
}

test_a_value_is_not_taken_for_the_program() {
    expect_tab '-x "A=b c" -x D=e --timeout 1:30:00 -np 4 -ppn 2 --output=local --oversub' \
        '-x A=b c -x D=e --timeout 1:30:00 -np 4 -ppn 2 --output=local --oversubscribe'
}

tap_main "$@"
