"""A Gloo all-reduce, under 'pmix_condor_launch --torch' with or without torchrun."""

import torch
import torch.distributed as dist


def main() -> None:
    dist.init_process_group("gloo")
    total = torch.tensor([dist.get_rank()])
    dist.all_reduce(total)
    # torchrun's workers share an unbuffered stdout, so each line must be a single write.
    print(f"rank {dist.get_rank()} of {dist.get_world_size()}; the ranks sum to {total.item()}\n", end="")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
