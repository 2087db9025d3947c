"""Distributed training that survives 'pmix_condor_launch --torch --restarts N'."""

import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

CHECKPOINT = Path("checkpoint.pt")


def save(state: dict[str, object]) -> None:
    """Replace the checkpoint in one step, since a rank can be killed at any time."""
    draft = CHECKPOINT.with_suffix(".new")
    torch.save(state, draft)
    draft.rename(CHECKPOINT)


def train(steps: int, pause: float) -> None:
    rank = dist.get_rank()
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1)).double()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    done = 0
    # Only rank 0 writes the checkpoint, and after a restart every rank finds it.
    if CHECKPOINT.exists():
        state = torch.load(CHECKPOINT)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["done"]
    print(f"rank {rank} starts attempt {os.environ['PCL_RESTART']} at step {done}", flush=True)
    parallel = DistributedDataParallel(model)
    for step in range(done, steps):
        torch.manual_seed(step * dist.get_world_size() + rank)
        inputs = torch.randn(32, 8, dtype=torch.double)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(parallel(inputs), inputs.sum(1, keepdim=True).sin()).backward()
        optimizer.step()
        time.sleep(pause)
        if rank == 0 and (step + 1) % 10 == 0:
            save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "done": step + 1})
            print(f"saved step {step + 1}", flush=True)
    if rank == 0:
        print(f"the weights' norm is {torch.nn.utils.parameters_to_vector(model.parameters()).norm():.10f}")


def main() -> None:
    """The arguments are the number of steps, and the seconds to pause in each."""
    dist.init_process_group("gloo")
    train(int(sys.argv[1]), float(sys.argv[2]))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
