#!/bin/bash
# Every slot starts an HTTP server, and then connects to the next slot's server.
# No connection needs a retry, because the launcher acts as a barrier: it starts
# no rank until it is running in every slot, and does not exit in any slot until
# every rank has ended.
set -euo pipefail
FIRST_PORT=$1

# HTCondor runs this part in each slot, once that slot's input files have arrived.
as_slot() {
    local port=$((FIRST_PORT + _CONDOR_PROCNO))
    mkdir public
    echo "slot $_CONDOR_PROCNO on $(uname -n)" >public/name
    python3 -m http.server --directory public $port &>public/log &
    trap 'kill $!' EXIT
    until (: <"/dev/tcp/localhost/$port") 2>/dev/null; do
        kill -0 $! || { cat public/log >&2 && exit 1; }
        sleep 0.1
    done
    ./pmix_condor_launch --per-slot 1 --rank-by slot ./gang.sh "$FIRST_PORT"
}

# The launcher runs this part as a rank.  PCL_HOSTFILE lists each rank's host.
as_rank() {
    local next=$(((PCL_RANK + 1) % PCL_SIZE)) hosts answer
    mapfile -t hosts <"$PCL_HOSTFILE"
    exec 3<>"/dev/tcp/${hosts[next]}/$((FIRST_PORT + next))"
    printf 'GET /name HTTP/1.0\r\n\r\n' >&3
    answer=$(tail -n 1 <&3)
    echo "rank $PCL_RANK on $(uname -n) reached $answer"
}

if [[ -v PCL_RANK ]]; then as_rank; else as_slot; fi
