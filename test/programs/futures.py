"""mpi4py.futures spawns its own workers, as many as MPI_UNIVERSE_SIZE allows."""

from mpi4py.futures import MPIPoolExecutor

if __name__ == "__main__":
    with MPIPoolExecutor(max_workers=3) as pool:
        assert list(pool.map(abs, range(0, -20, -1))) == list(range(20))
    print("futures ok")
