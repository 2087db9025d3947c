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


def main() -> None:
    host_count = list_hosts()
    executor = MPIExecutor(
        address="127.0.0.1",
        max_workers_per_block=host_count,
        provider=LocalProvider(launcher=SimpleLauncher()),
    )
    with parsl.load(parsl.Config(executors=[executor])):
        tasks = {
            intervals: estimate(
                intervals,
                parsl_resource_specification={"num_nodes": nodes, "ranks_per_node": 2},
            )
            for intervals, nodes in [(10, 1), (20, 1), (40, 1), (80, host_count)]
        }
        for intervals, task in tasks.items():
            task.result()
            print(Path(f"error.{intervals}").read_text(), end="")


if __name__ == "__main__":
    main()
