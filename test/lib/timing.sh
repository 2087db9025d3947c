# shellcheck shell=bash
# Helpers that read the output of --timing.

# timing_figure WORDS FILE: prints the number that follows WORDS in the output of --timing
timing_figure() {
    sed -n "s/.*timing: .*$1 \([0-9]*\).*/\1/p" "$2"
}

# has_few_handshakes FILE: succeeds if proxies have admitted most slots in each launch of 128
# or more.  A slot whose proxy or list is seconds late joins at slot 0, so this leaves a margin.
has_few_handshakes() {
    local count
    count=$(timing_figure handshakes: "$1" | sort -n | tail -n 1)
    ((count > 0 && count < 64))
}

expect_few_handshakes() {
    has_few_handshakes "$1" || fail "slot 0 did '$(timing_figure handshakes: "$1")' TLS handshakes"
}
