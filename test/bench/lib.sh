# shellcheck shell=bash
# Functions shared by the benchmarks, which test/bench/run starts in /share/bench.
# Each round measures every launcher once.  The first round is a warm-up.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C PATH=/share/bin:$PATH
HERE=$PWD
HOSTS=${BENCH_HOSTS:?start it with test/run bench}

# The functions ours, srun, mpirun, hydra and floor start EACH ranks on every host.  They
# take the arguments EACH [OPTION...] PROGRAM...  "ours" is pmix_condor_launch.

# Print the output of the commands that the slots were given, and wait for their ends.
await_slots() {
    local i status
    ${READER:-cat} <out
    for ((i = 0; i < HOSTS; i++)); do
        read -r -u "$DONE" status
        ((status == 0)) || { cat errors >&2 && return 1; }
    done
}

ours() {
    local i command_line
    printf -v command_line '%q ' /share/bin/pmix_condor_launch --per-slot "$@"
    for ((i = 0; i < HOSTS; i++)); do
        echo "$command_line 2>>$HERE/errors $( ((i)) || echo ">$HERE/out")" >"command.$i"
    done
    await_slots
}

# The floor is a PMIx server whose host does nothing; see test/programs/pmix_floor.c.  It has
# no options.  Its ranks get the variables that are exported here for MPI and its libraries.
floor() {
    local i name setting command_line settings=''
    for name in HOME "${!OMPI_MCA_@}" "${!PMIX_MCA_@}" "${!UCX_@}" "${!FI_@}" "${!HWLOC_@}"; do
        printf -v setting '%s=%q ' "$name" "${!name}"
        settings+=$setting
    done
    printf -v command_line '%q ' "$@"
    : >floor.map
    for ((i = 0; i < HOSTS; i++)); do
        echo "$settings /share/bin/pmix_floor $HERE/floor.map $i/$HOSTS $command_line" \
            "2>>$HERE/errors >$HERE/out" >"command.$i"
    done
    await_slots
}

# srun uses an existing allocation, as pmix_condor_launch does.
srun() {
    command srun --jobid "$BENCH_SLURM_JOB" --mpi=pmix -N "$HOSTS" -n $((HOSTS * $1)) \
        --ntasks-per-node "$@" </dev/null
}

host_list() {
    seq -s , -f "n%g:$1" "$HOSTS"
}

# The ranks are unbound, as under the other launchers, since all of the pool's hosts
# share the same physical cores.
mpirun() {
    mpirun.openmpi --host "$(host_list "$1")" --bind-to none "${@:2}" </dev/null \
        2> >(grep -v "Warning: setpgid" >&2)
}

hydra() {
    mpiexec.mpich -launcher ssh -hosts "$(host_list "$1")" -n $((HOSTS * $1)) "${@:2}" </dev/null
}

# elapsed COMMAND...: print the command's run time in milliseconds
elapsed() {
    local start=${EPOCHREALTIME/./}
    "$@" >/dev/null
    awk "BEGIN { print (${EPOCHREALTIME/./} - $start) / 1000 }"
}

# measure NAME COMMAND...: record the number that COMMAND prints.  A NAME that begins
# with "ours" is compared with the best of the other names, except "floor".  Its own share
# is the part of its figure that exceeds the floor.
measure() {
    local figure
    figure=$("${@:2}")
    [[ $figure =~ ^[0-9.e+-]+$ ]] || { echo "$1 gave '$figure'" >&2 && false; }
    ((ROUND == 0)) || echo "$1 $figure" >>figures
}

# benchmark TITLE ROUNDS FUNCTION [ARGUMENT...]: call FUNCTION for each round, and print a
# table of the numbers that it measured
benchmark() {
    local rounds=${BENCH_ROUNDS:-$2}
    : >figures
    for ((ROUND = 0; ROUND <= rounds; ROUND++)); do "${@:3}"; done
    printf '\n%-52s %9s %9s %9s  to best peer\n' "$1, $rounds rounds" median least most
    sort -k 1,1 -k 2g figures | awk '
        { figure[$1, ++count[$1]] = $2; if (count[$1] == 1) names[++n] = $1 }
        END {
            for (name in count) {
                median[name] = figure[name, int((count[name] + 1) / 2)]
                if (name !~ /^(ours|floor)/ && (!best || median[name] < best)) best = median[name]
            }
            for (i = 1; i <= n; i++) {
                name = names[i]
                printf "  %-50s %9.5g %9.5g %9.5g", name, median[name], figure[name, 1],
                    figure[name, count[name]]
                if (name ~ /^ours/ && best) printf "  %.2f", median[name] / best
                if (name ~ /^ours/ && "floor" in median)
                    printf "  (own share %.0f%%)", 100 * (1 - median["floor"] / median[name])
                print ""
            }
        }'
}

[[ ! -p 'done' ]] || exec {DONE}<>'done'
