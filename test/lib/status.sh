# shellcheck shell=bash
# What the tests of --status share.  The suite defines take_status [OPTION...], which
# writes the status to the file "out".

status_has() {
    take_status && grep -qE -- "$1" out
}

# rows: prints the ranks and the state of each row of the table in "out".
rows() {
    awk '/^$/ { is_in = 0 } is_in { print $1, $5 } /^  RANKS/ { is_in = 1 }' out
}

rows_are() {
    take_status && [[ $(rows) == "$(printf '%s\n' "$@")" ]]
}

# status_json_has FILTER WORD...: succeeds if jq makes these words of the status.
status_json_has() {
    take_status --json && [[ $(jq -r "$1" out | xargs) == "${*:2}" ]]
}

status_json_is() {
    status_json_has "$@" || fail "'$1' gives '$(jq -r "$1" out | xargs)', expected '${*:2}'"
}
