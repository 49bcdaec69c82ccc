! Smooths an integer grid in parallel, and prints a checksum.
program stencil
  use iso_fortran_env
  implicit none
  integer, parameter :: n = 200
  integer(int64) :: grid(n, n), next(n, n)
  integer :: i, j, round, status

  print '(a)', 'ready'
  flush (output_unit)
  read (*, *, iostat=status)
  grid = reshape([(mod(i * 7919_int64, 1009_int64), i = 1, n * n)], [n, n])
  next = grid
  do round = 1, 20
    !$omp parallel do private(i)
    do j = 2, n - 1
      do i = 2, n - 1
        next(i, j) = mod(grid(i - 1, j) + grid(i + 1, j) + grid(i, j - 1) + grid(i, j + 1), 1009_int64)
      end do
    end do
    grid = next
  end do
  print '(i0)', sum(grid)
end program stencil
