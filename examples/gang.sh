#!/bin/bash
# Every slot starts a server, and then calls the next slot's.  No call needs a
# retry: the launcher starts no rank until every slot has got as far as the
# launcher, and returns in no slot until every rank has ended.
set -euo pipefail
FIRST_PORT=$1

# HTCondor runs this in every slot, each as soon as its files are there.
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

# The launcher runs this, with each rank's host on a line of PCL_HOSTFILE.
as_rank() {
    local next=$(((PCL_RANK + 1) % PCL_SIZE)) hosts answer
    mapfile -t hosts <"$PCL_HOSTFILE"
    exec 3<>"/dev/tcp/${hosts[next]}/$((FIRST_PORT + next))"
    printf 'GET /name HTTP/1.0\r\n\r\n' >&3
    answer=$(tail -n 1 <&3)
    echo "rank $PCL_RANK on $(uname -n) reached $answer"
}

if [[ -v PCL_RANK ]]; then as_rank; else as_slot; fi
