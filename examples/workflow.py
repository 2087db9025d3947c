#!/usr/bin/env python3
"""The job script of workflow.sub: a Parsl workflow of MPI tasks.

Parsl's MPIExecutor chooses hosts for each task, and composes its mpiexec command.
"""
import os
from pathlib import Path

import parsl
from parsl.executors import MPIExecutor
from parsl.launchers import SimpleLauncher
from parsl.providers import LocalProvider


@parsl.bash_app
def estimate(intervals: int, parsl_resource_specification: dict[str, int]) -> str:
    return f"$PARSL_MPI_PREFIX ./sweep {intervals} error.{intervals}"


def list_hosts() -> int:
    """Give Parsl the job's hosts as PBS would, and return their number."""
    hosts = set(Path(os.environ["PCL_HOSTFILE"]).read_text().split())
    path = Path("hosts").absolute()
    path.write_text("".join(f"{host}\n" for host in sorted(hosts)))
    os.environ["PBS_NODEFILE"] = str(path)
    return len(hosts)


def run_stage(sizes: list[int], hosts: int) -> None:
    """Run a task for each size, all at once, and print their results."""
    resources = {"num_nodes": hosts, "ranks_per_node": 2}
    tasks = [estimate(size, parsl_resource_specification=resources) for size in sizes]
    for size, task in zip(sizes, tasks):
        task.result()
        print(Path(f"error.{size}").read_text(), end="")


def main() -> None:
    host_count = list_hosts()
    executor = MPIExecutor(
        address="127.0.0.1",
        max_workers_per_block=host_count,
        provider=LocalProvider(launcher=SimpleLauncher()),
    )
    with parsl.load(parsl.Config(executors=[executor])):
        run_stage([10, 20, 40], hosts=1)
        run_stage([80], hosts=host_count)


if __name__ == "__main__":
    main()
