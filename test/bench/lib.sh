# shellcheck shell=bash
# For the benchmarks, which test/bench/run starts on n1 in a directory of their
# own.  Every contender has a turn in each round, after one round of warming up.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C PATH=/share/bin:$PATH
HERE=$PWD
HOSTS=${BENCH_HOSTS:?start it with test/run bench}

# These start EACH ranks on every host: LAUNCHER EACH [OPTION...] PROGRAM...

ours() {
    local i status order
    printf -v order '%q ' /share/bin/pmix_condor_launch --per-slot "$@"
    for ((i = 0; i < HOSTS; i++)); do
        echo "$order 2>>$HERE/errors $( ((i)) || echo ">$HERE/out")" >"order.$i"
    done
    ${READER:-cat} <out
    for ((i = 0; i < HOSTS; i++)); do
        read -r -u "$DONE" status
        ((status == 0)) || { cat errors >&2 && return 1; }
    done
}

# In an allocation that it has already, as we have.
srun() {
    command srun --jobid "$BENCH_SLURM_JOB" --mpi=pmix -N "$HOSTS" -n $((HOSTS * $1)) \
        --ntasks-per-node "$@" </dev/null
}

host_list() {
    seq -s , -f "n%g:$1" "$HOSTS"
}

# Unbound like the others, since all hosts have the same real cores.
mpirun() {
    mpirun.openmpi --host "$(host_list "$1")" --bind-to none "${@:2}" </dev/null \
        2> >(grep -v "Warning: setpgid" >&2)
}

hydra() {
    mpiexec.mpich -launcher ssh -hosts "$(host_list "$1")" -n $((HOSTS * $1)) "${@:2}" </dev/null
}

# elapsed COMMAND...: in milliseconds
elapsed() {
    local start=${EPOCHREALTIME/./}
    "$@" >/dev/null
    awk "BEGIN { print (${EPOCHREALTIME/./} - $start) / 1000 }"
}

# turn NAME COMMAND...: which prints a figure.  Names of ours begin with "ours".
turn() {
    local figure
    figure=$("${@:2}")
    [[ $figure =~ ^[0-9.e+]+$ ]] || { echo "$1 gave '$figure'" >&2 && false; }
    ((ROUND == 0)) || echo "$1 $figure" >>figures
}

# contest TITLE ROUNDS FUNCTION [ARGUMENT...]: which takes the turns of a round
contest() {
    local rounds=${BENCH_ROUNDS:-$2}
    : >figures
    for ((ROUND = 0; ROUND <= rounds; ROUND++)); do "${@:3}"; done
    printf '\n%-52s %9s %9s %9s  to best peer\n' "$1, $rounds rounds" median least most
    sort -k 1,1 -k 2g figures | awk '
        { figure[$1, ++count[$1]] = $2; if (count[$1] == 1) names[++n] = $1 }
        END {
            for (name in count) {
                median[name] = figure[name, int((count[name] + 1) / 2)]
                if (name !~ /^ours/ && (!best || median[name] < best)) best = median[name]
            }
            for (i = 1; i <= n; i++) {
                name = names[i]
                printf "  %-50s %9.5g %9.5g %9.5g", name, median[name], figure[name, 1],
                    figure[name, count[name]]
                print name ~ /^ours/ && best ? sprintf("  %.2f", median[name] / best) : ""
            }
        }'
}

[[ ! -p 'done' ]] || exec {DONE}<>'done'
