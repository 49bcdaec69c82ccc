! Two ranks pass a small message back and forth, as often as the argument says.
program ping_pong
  use mpi_f08
  implicit none
  integer :: rank, rounds, round, message(64) = 0
  character(20) :: argument

  call get_command_argument(1, argument)
  read (argument, *) rounds
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  do round = 1, 2*rounds
    if (mod(round, 2) == rank) then
      message = round
      call MPI_Send(message, size(message), MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD)
    else
      call MPI_Recv(message, size(message), MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, &
                    MPI_STATUS_IGNORE)
      if (any(message /= round)) error stop 'a message was changed'
    end if
  end do
  call MPI_Finalize()
end program
