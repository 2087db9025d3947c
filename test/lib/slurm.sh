# shellcheck shell=bash
# Helpers for tests under the pool's Slurm, in addition to those of pool.sh.

# shellcheck source=test/lib/pool.sh
. "$(dirname "${BASH_SOURCE[0]}")/pool.sh"

queue_is_empty() {
    [[ -z $(user ap squeue -h) ]]
}

case_end() {
    user ap scancel -u user
}

slurm() {
    user ap env PATH=/share/bin:/usr/bin timeout "$WAIT_LIMIT" "$@"
}

# run STATUS COMMAND...: run COMMAND on the submit host, with its output in the files
# out and err.  It must exit with STATUS.  Slurm frees a job's nodes only after salloc or srun
# has exited, so this first waits for that; a job then gets the nodes from n1 on.
run() {
    local status=0
    await queue_is_empty
    slurm "${@:2}" >out 2>err || status=$?
    expect_equal "status $status" "status $1"
}
