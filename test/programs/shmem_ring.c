/* An OpenSHMEM program in which each processing element (PE) writes its number
 * into the memory of the next.  PE 0 prints "shmem ok". */
#include <shmem.h>
#include <stdio.h>

int main(void)
{
    shmem_init();

    int self = shmem_my_pe();
    int count = shmem_n_pes();
    int *cell = shmem_malloc(sizeof(int));

    shmem_barrier_all();
    shmem_int_p(cell, self, (self + 1) % count);
    shmem_barrier_all();
    if (count < 2 || *cell != (self + count - 1) % count)
        shmem_global_exit(99);
    shmem_free(cell);
    shmem_finalize();
    if (self == 0)
        puts("shmem ok");
    return 0;
}
