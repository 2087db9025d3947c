! Every rank prints "before RANK" without flushing it, and waits for ever.
program mpi_print
    use mpi
    implicit none
    integer :: rank, error

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    print '(a, i0)', 'before ', rank
    do
        call sleep(60)
    end do
end program
