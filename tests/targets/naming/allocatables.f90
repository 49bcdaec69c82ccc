! Keeps its arrays behind descriptors, says "ready", and gives their account.
module state
  implicit none
  type tile
    integer :: id
    real(8), allocatable :: density(:,:)
  end type
  real(8), allocatable :: pressure(:,:)
  real(8), pointer :: flux(:)
  type(tile), allocatable :: tiles(:)
end module

subroutine sweep(name, values, count)
  implicit none
  character(*) :: name
  integer :: count, i, steps
  real(8) :: values(count)
  common /tally/ steps

  do i = 1, count
    values(i) = sqrt(real(i, 8)) + values(i) / i
  end do
  steps = count
  print '(a, i0, 1x, a)', 'object ', count, name
end subroutine

subroutine checkpoint(word)
  implicit none
  character(*) :: word
  integer :: status

  print '(a)', word
  flush(6)
  read(*, *, iostat=status)
end subroutine

program shock
  use state
  implicit none

  allocate(pressure(60, 50), flux(3000), tiles(2))
  allocate(tiles(2)%density(60, 50))
  call checkpoint('ready')
  call sweep('pressure(:,:)', pressure, 3000)
  call sweep('flux(:)', flux, 2999)
  call sweep('tiles(:)%density(:,:)', tiles(2)%density, 2998)
  call checkpoint('done')
end program
