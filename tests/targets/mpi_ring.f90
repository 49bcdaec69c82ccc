! Passes sums round a ring of ranks. Each rank prints its result and the CPUs that it may use.
program mpi_ring
  use mpi
  implicit none
  integer :: rank, ranks, error, round, i, unit
  integer(8) :: values(1000), token, total
  character(200) :: line

  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_comm_size(mpi_comm_world, ranks, error)
  values = [(i * (rank + 1), i = 1, size(values))]
  token = 0
  do round = 1, 3
    token = token + round * sum(values)
    call mpi_sendrecv_replace(token, 1, mpi_integer8, mod(rank + 1, ranks), 0, &
                              mod(rank + ranks - 1, ranks), 0, mpi_comm_world, &
                              mpi_status_ignore, error)
  end do
  call mpi_allreduce(token, total, 1, mpi_integer8, mpi_sum, mpi_comm_world, error)

  open(newunit=unit, file='/proc/self/status', action='read')
  line = ''
  do while (index(line, 'Cpus_allowed_list') /= 1)
    read(unit, '(a)') line
  end do
  print '(3(i0, 1x), a)', rank, token, total, trim(line)
  call mpi_finalize(error)
end program
